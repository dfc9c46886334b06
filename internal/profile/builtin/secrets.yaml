description: Hides environment files, private keys and cloud credentials
# These are narrow, since git cannot stage a tree that has a hidden file in it.
hide: ["{.ssh,.gnupg,.azure,.password-store}/", "**/.aws/{credentials,sso,cli}", "**/.config/{gcloud,gh}/",
  "**/.kube/config", "**/.docker/config.json", "**/.cargo/credentials{,.toml}", "~/.{npmrc,yarnrc,yarnrc.yml}",
  "~/.config/pnpm/{auth.ini,config.yaml,rc}"]
# A directory named .env is usually a Python environment.
hide_files: [".env{,.*}", "id_{rsa,dsa,ecdsa,ed25519}{,_sk}", "**/config/master.key",
  "{.netrc,.git-credentials,.pypirc,.pgpass,.vault-token,application_default_credentials.json}"]
hide_keys: ["*.{pem,key}", "id_*"]
reveal: [".env{,.*}.{example,sample,template,dist}",
  "**/{testdata,fixtures,test,tests,node_modules,site-packages}/**/*.{pem,key}"]
