description: Gemini CLI, logged in from inside the cage
home: gemini
allow_hosts: [cloudcode-pa.googleapis.com:443, oauth2.googleapis.com:443]
allow_http: ["GET www.googleapis.com:443/oauth2/**"]
env: [GEMINI_SANDBOX=false, NO_BROWSER=true, GOOGLE_CLOUD_PROJECT]
