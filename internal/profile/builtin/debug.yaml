description: Lets strace and gdb trace the cage's own processes
seccomp: debug
