description: What every run starts from
include: [secrets, c, go, java, node, python, rust, managers, downloads]
env: [PATH, USER, LOGNAME, SHELL, TZ, LANG, LANGUAGE, LC_*, NO_COLOR, CI, EDITOR, VISUAL, PAGER, SOURCE_DATE_EPOCH,
  MAKEFLAGS, TAR_OPTIONS, LD_LIBRARY_PATH, LIBRARY_PATH, CPATH, C_INCLUDE_PATH, CPLUS_INCLUDE_PATH, CMAKE_PREFIX_PATH,
  CLASSPATH, NODE_PATH, PERL5LIB, RUBYLIB]
caches:
  - path: .cache
