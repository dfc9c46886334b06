description: What test runners, hooks and installers have downloaded into ~/.cache
# Only these show through. Other programs keep tokens and history in ~/.cache.
caches:
  - {path: .cache/ms-playwright, host: "${PLAYWRIGHT_BROWSERS_PATH:-$XDG_CACHE_HOME/ms-playwright}"}
  - {path: .cache/puppeteer, host: "${PUPPETEER_CACHE_DIR:-~/.cache/puppeteer}"}
  - {path: .cache/Cypress, host: "${CYPRESS_CACHE_FOLDER:-$XDG_CACHE_HOME/Cypress}"}
  - {path: .cache/selenium, host: "${SE_CACHE_PATH:-~/.cache/selenium}"}
  - {path: .cache/pre-commit, host: "${PRE_COMMIT_HOME:-$XDG_CACHE_HOME/pre-commit}"}
  - {path: .cache/node/corepack, host: "${COREPACK_HOME:-$XDG_CACHE_HOME/node/corepack}"}
  - {path: .cache/node-gyp, host: "$XDG_CACHE_HOME/node-gyp"}
  - {path: .cache/electron, host: "$XDG_CACHE_HOME/electron"}
  - {path: .cache/prisma, host: "$XDG_CACHE_HOME/prisma"}
  - {path: .cache/huggingface/hub, host: "${HF_HUB_CACHE:-$XDG_CACHE_HOME/huggingface/hub}"}
