name: chio-node
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The chio-node project
homepage: https://github.com/chio-node/chio-node
license: Apache-2.0
description: |-
  Run AI agents' native tools in cages, with signed receipts
  Each tool is held by namespaces, Landlock, seccomp and eBPF. This package has
  the chio command, and the node that runs tools for the members of group chio.
depends: [systemd]
deb: {compression: zstd}
rpm: {compression: zstd, buildhost: localhost}

scripts:
  postinstall: packaging/hooks/postinstall
  preremove: packaging/hooks/preremove
  postremove: packaging/hooks/postremove

# /var/lib/chio is systemd's to make. As no package owns it, none removes a receipt.
contents:
  - {src: "dist/${ARCH}/*", dst: /usr/bin/, expand: true, file_info: {mode: 0755}}
  - {src: packaging/node.yaml, dst: /etc/chio/node.yaml, type: config|noreplace, file_info: &readable {mode: 0644}}
  - {dst: /etc/chio, type: dir}
  - {src: systemd/chio-node.*, dst: /usr/lib/systemd/system/, file_info: *readable}
  - {src: systemd/sysusers.conf, dst: /usr/lib/sysusers.d/chio-node.conf, file_info: *readable}
  - {src: dist/share/man/man1/*, dst: /usr/share/man/man1/, file_info: *readable}
  - {src: dist/share/man/man8/*, dst: /usr/share/man/man8/, file_info: *readable}
  - {src: dist/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/, file_info: *readable}
  - {src: dist/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/, file_info: *readable}
  - {src: dist/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, file_info: *readable, packager: deb}
  - {src: dist/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, file_info: *readable, packager: rpm}
  - {src: docs/*.md, dst: /usr/share/doc/chio-node/, file_info: *readable}
  - {src: dist/packages/NOTICES, dst: /usr/share/doc/chio-node/NOTICES, file_info: *readable}
  - {dst: /usr/share/doc/chio-node, type: dir}
  - {src: LICENSE, dst: /usr/share/doc/chio-node/copyright, file_info: *readable, packager: deb}
  - {src: LICENSE, dst: /usr/share/doc/chio-node/LICENSE, type: license, file_info: *readable, packager: rpm}
