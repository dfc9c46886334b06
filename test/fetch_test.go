package test

import (
	"io"
	"log"
	"net/http"
	"os"
)

// fetch is the plainest client that Go has. It prints what the URL in its argument serves.
func fetch() {
	response, err := http.Get(os.Args[1]) //nolint:noctx // The script that runs it has a deadline.
	if err == nil {
		defer response.Body.Close()
		_, err = io.Copy(os.Stdout, response.Body)
	}
	if err != nil {
		log.Panic(err)
	}
}
