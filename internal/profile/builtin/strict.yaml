description: Fewer system calls, and no sockets but Unix ones
seccomp: strict
