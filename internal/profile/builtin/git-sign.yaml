description: Lets git sign commits with your key, which stays outside and signs nothing else
sign_commits: true
