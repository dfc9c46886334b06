# The credentials that need no configuration. One of the same name there replaces it.
credentials:
  - name: anthropic
    source: {env: ANTHROPIC_API_KEY}
    env: ANTHROPIC_API_KEY
    inject: {type: header, name: x-api-key}
    destinations: [{host: api.anthropic.com}]
  - name: openai
    source: {env: OPENAI_API_KEY}
    env: OPENAI_API_KEY
    inject: {type: bearer}
    destinations: [{host: api.openai.com}]
  - name: gemini
    source: {env: GEMINI_API_KEY}
    env: GEMINI_API_KEY
    inject: {type: header, name: x-goog-api-key}
    destinations: [{host: generativelanguage.googleapis.com}]
