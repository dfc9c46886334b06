description: What every run starts from
include: [secrets, c, go, java, node, python, rust, managers]
env: [PATH, USER, LOGNAME, SHELL, TZ, LANG, LANGUAGE, LC_*, TERM, COLORTERM, NO_COLOR, CI, EDITOR, VISUAL, PAGER,
  GIT_AUTHOR_*, GIT_COMMITTER_*, SOURCE_DATE_EPOCH]
caches:
  - path: .cache
