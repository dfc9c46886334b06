description: Gemini CLI, logged in from inside the cage
home: gemini
login:
  # Other members could make the file name a command or a file to take credentials from.
  .gemini/oauth_creds.json: [access_token, refresh_token, id_token, token_type, scope, expiry_date]
  .gemini/google_accounts.json: [active]
  .gemini/settings.json: [security.auth.selectedType]
allow_hosts: [cloudcode-pa.googleapis.com:443, oauth2.googleapis.com:443]
allow_http: ["GET www.googleapis.com:443/oauth2/**"]
env: [GEMINI_SANDBOX=false, NO_BROWSER=true, GOOGLE_CLOUD_PROJECT]
