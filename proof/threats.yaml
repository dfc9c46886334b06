# Each threat names one test. Each mutant replaces text that its file has once. See docs/releases.md.

- family: Capability theft and delegation abuse
  threats:
    - id: token-forged
      surfaces: [tokens]
      boundary: The verifier
      closes: A token that was changed, has expired, is revoked or is another subject's is refused.
      leaves: A stolen bearer token, until it is revoked.
      test: capability TestVerify
      mutants:
        - {name: no signature check, file: capability/verify.go,
           from: "cmp.Or(t.CheckSignature(), ",
           to: "cmp.Or("}
        - {name: no expiry, file: capability/verify.go,
           from: "t.CheckTime(now), ",
           to: ""}
        - {name: any subject, file: capability/verify.go,
           from: "!caller.is(t.Subject)",
           to: "false && !caller.is(t.Subject)"}
        - {name: no revocation, file: capability/verify.go,
           from: "else if revoked {",
           to: "else if revoked && false {"}
    - id: delegation-widened
      surfaces: [delegation]
      boundary: The verifier
      closes: An heir has no more than its parent.
      leaves: What an heir does within its scope.
      test: capability TestAttenuationNeverWidens
      mutants:
        - {name: any scope is passed on, file: capability/delegation.go,
           from: "asked.Scope.Within(parent.Scope); err != nil",
           to: "asked.Scope.Within(parent.Scope); false"}
    - id: proof-reused
      seam: true
      surfaces: [tokens, API]
      boundary: The scope check
      closes: A proof of possession serves for the one call that it signs.
      leaves: Grants that ask for no proof.
      test: capability TestProof
      mutants:
        - {name: a proof fits any call, file: capability/proof.go,
           from: "err != nil || given != wanted:",
           to: "err != nil || given != wanted && false:"}
        - {name: any signer, file: capability/proof.go,
           from: "!signedBy(t.Subject, given, p.Signature)",
           to: "false && !signedBy(t.Subject, given, p.Signature)"}
    - id: order-forged
      surfaces: [fleet]
      boundary: A node's order keys
      closes: The bus cannot make or change a policy, revocation or containment order.
      leaves: An order that the bus withholds.
      test: internal/fleet TestOnlyAWholeOrderOfATrustedKeyIsRead
      mutants:
        - {name: any key, file: internal/fleet/order.go,
           from: "!trusts(signed.Key)",
           to: "false && !trusts(signed.Key)"}
        - {name: no signature check, file: internal/fleet/order.go,
           from: "!ed25519.Verify(signed.Key[:], signedText(o, signed.Order), signature)",
           to: "false && !ed25519.Verify(signed.Key[:], signedText(o, signed.Order), signature)"}
    - id: order-replayed
      surfaces: [fleet]
      boundary: A node's record of versions
      closes: An older order does not undo a newer one, across restarts too.
      leaves: A node that never got the newer one.
      test: test TestAFleetOfFive
      mutants:
        - {name: an older policy is taken, file: internal/member/orders.go,
           from: "o.Version <= last {",
           to: "o.Version <= last && o.Kind != fleet.SetPolicy {"}
        - {name: a policy ends with the process, file: internal/member/orders.go,
           from: "err != nil || !o.Lasting() {\n\t\t\treturn err",
           to: "err != nil || o.Kind != fleet.Revoke {\n\t\t\treturn err"}

- family: Tool-server escape
  threats:
    - id: call-unjudged
      surfaces: [API, MCP, providers, chio run]
      boundary: Dispatch
      closes: A call that the pipeline denies reaches no server.
      leaves: What a tool does once it runs, which is the cage's part.
      test: internal/node TestACapabilityHoldsToItsServerAndTool
      mutants:
        - {name: a denial is only recorded, file: internal/node/admission.go,
           from: "\t\t\treturn nil, denial\n",
           to: ""}
    - id: mcp-unmediated
      seam: true
      surfaces: [MCP]
      boundary: The proxy
      closes: A caged server gets only the calls that were judged, with the parameters that were.
      leaves: What the server does unasked.
      test: internal/mcp TestNoCallReachesTheServerUnjudged
      mutants:
        - {name: unknown methods pass, file: internal/mcp/proxy.go,
           from: "else if slices.Contains(clientRequests, r.Method)",
           to: "else if true || slices.Contains(clientRequests, r.Method)"}
        - {name: any notification passes, file: internal/mcp/proxy.go,
           from: "m.Method == \"\" || slices",
           to: "true || slices"}
    - id: argument-injection
      surfaces: [operators' tools]
      boundary: The template
      closes: A value stays one word, and is no option.
      leaves: What the executable makes of a word.
      test: internal/tools TestValuesStayText
      mutants:
        - {name: a dash may lead, file: internal/tools/defined.go,
           from: "strings.HasPrefix(word, \"-\")",
           to: "strings.HasPrefix(word, \"\\x00\")"}
    - id: guard-runaway
      surfaces: [WebAssembly guards]
      boundary: The meter
      closes: A guard that loops, recurses or grows is stopped, and denies.
      leaves: A fault in the runtime's compiler.
      test: internal/guard TestHostileGuardsAreStoppedBesideModestOnes
      mutants:
        - {name: code is free, file: internal/wasm/meter.go,
           from: "if cost > 0 {",
           to: "if cost < 0 {"}
        - {name: depth is not passed on, file: internal/wasm/meter.go,
           from: "stretch.on(opLocalGet, ownDepth)",
           to: "stretch.op(opI32Const, 0)"}
        - {name: copying is free, file: internal/wasm/meter.go,
           from: "t.chargeLength(stretch, ByteShift)",
           to: "t.chargeLength(stretch, 63)"}
    - id: guard-tampering
      surfaces: [WebAssembly guards]
      boundary: The loader
      closes: A module can name neither the meter nor anything of the host's.
      leaves: A guard that decides wrongly.
      test: internal/guard TestModulesThatAreRefused
      mutants:
        - {name: the meter's globals are in scope, file: internal/wasm/meter.go,
           from: "globals: int(t.fuel)",
           to: "globals: int(t.scratch)"}
    - id: guard-swapped
      seam: true
      surfaces: [WebAssembly guards]
      boundary: The pin
      closes: The bytes that were hashed are those that run.
      leaves: Whoever can write the configuration or the state directory.
      test: internal/guard TestADamagedCacheIsPassedOverAndAChangedModuleIsNot
      mutants:
        - {name: no pin, file: internal/guard/guard.go,
           from: "err == nil && found != wanted.SHA256",
           to: "err == nil && found == \"\""}
    - id: guard-memory
      surfaces: [WebAssembly guards]
      boundary: The instance
      closes: No call sees what another left.
      leaves: What a guard logs.
      test: internal/guard TestEachCallStartsAfresh
      mutants:
        - {name: memory is not cleared, file: internal/guard/memory.go,
           from: "clear(m.bytes[old:])",
           to: ""}
    - id: response-malformed
      seam: true
      surfaces: [providers]
      boundary: The lift
      closes: A response that is cut short, or that two readers could take for different calls, runs none.
      leaves: A well-formed call that the model should not have made.
      test: internal/provider TestMalformedResponsesGiveNoCall
      mutants:
        - {name: an unfinished call runs, file: internal/provider/provider.go,
           from: "case turn.cutShort != \"\":",
           to: "case false:"}
        - {name: a bad call is passed on, file: internal/provider/provider.go,
           from: "call.settle(turn.Calls[:i]); err != nil",
           to: "call.settle(turn.Calls[:i]); false"}
    - id: report-injected
      surfaces: [reports]
      boundary: The page
      closes: A tool's name and arguments reach a report's reader as text.
      leaves: Text that misleads.
      test: test TestTheReportInABrowser
      mutants:
        - {name: the rows keep their brackets, file: internal/report/page.go,
           from: "\"{{data}}\", string(data),",
           to: "\"{{data}}\", strings.ReplaceAll(string(data), `\\u003c`, \"<\"),"}
        - {name: a cell takes markup, file: internal/report/page.js,
           from: "element.append(...children);",
           to: "children.forEach(child => child.nodeType ? element.append(child) : element.insertAdjacentHTML('beforeend', child));"}

- family: Cumulative disclosure
  threats:
    - id: read-then-send
      surfaces: [labels, broker]
      boundary: The broker
      closes: After a labelled read, an uncleared destination gets nothing more.
      leaves: The channels that [flow labels](flow.md) list.
      test: internal/selftest/flowsuite TestFlow/reads
      in: internal/selftest/flowsuite/labels.go
      mutants:
        - {name: every label flows, file: internal/flow/refusals.go,
           from: "!label.FlowsTo(clearance)",
           to: "false && !label.FlowsTo(clearance)"}
    - id: open-connection
      seam: true
      surfaces: [labels, broker]
      boundary: The broker
      closes: A read stops a body or a WebSocket that was already on its way.
      leaves: Bytes that had left by then.
      test: test TestAReadStopsABodyATrailerAndAWebSocket
      mutants:
        - {name: only the start is judged, file: internal/flow/egress.go,
           from: "if !p.granted {",
           to: "if false {"}
    - id: small-pieces
      surfaces: [ceilings]
      boundary: The broker
      closes: Many small requests add up to one ceiling.
      leaves: Other sessions of the same user.
      test: internal/selftest/flowsuite TestFlow/ceilings
      in: internal/selftest/flowsuite/labels.go
      mutants:
        - {name: nothing adds up, file: internal/flow/ceiling.go,
           from: "size > t.maxBytes-own.sent",
           to: "size > t.maxBytes"}
    - id: grant-reused
      seam: true
      surfaces: [declassification]
      boundary: The broker
      closes: A grant lets out the request that it names, once.
      leaves: What its signer chose to let out.
      test: internal/selftest/flowsuite TestFlow/grants
      in: internal/selftest/flowsuite/grants.go
      mutants:
        - {name: any request fits, file: internal/flow/egress.go,
           from: "grant.Body.RequestHash != request",
           to: "false && grant.Body.RequestHash != request"}
    - id: decoy-presented
      surfaces: [decoys]
      boundary: Dispatch
      closes: A call that has a decoy's marker is denied.
      leaves: A marker that is encrypted or compressed.
      test: internal/selftest/flowsuite TestDeception/markers
      in: internal/selftest/flowsuite/decoys.go
      mutants:
        - {name: parameters are not searched, file: internal/node/decoys.go,
           from: "set.Find(tool + unwrapped.Replace(string(parameters)))",
           to: "set.Find(tool)"}

- family: Native tool escape
  threats:
    - id: files-by-mount
      surfaces: [cage]
      boundary: Namespaces
      closes: What is granted read-only cannot be changed, with the other layers waived.
      leaves: Anything in a root.
      test: cage TestSelftest/namespaces/read-only grants
      in: internal/selftest/cagesuite/files.go
      mutants:
        - {name: mounts stay writable, file: cage/internal/inside/view.go,
           from: "if m.Use != wire.Write && !f.skeleton {",
           to: "if false {"}
    - id: files-by-landlock
      surfaces: [cage]
      boundary: Landlock
      closes: No file outside the grants is read or changed, with the other layers waived.
      leaves: Metadata, which the mounts cover.
      test: cage TestSelftest/landlock/files outside the grants
      in: internal/selftest/cagesuite/files.go
      mutants:
        - {name: no ruleset, file: cage/internal/inside/confine.go,
           from: "if setup.Landlock {",
           to: "if false {"}
    - id: system-calls
      surfaces: [cage]
      boundary: seccomp
      closes: A call outside the list, such as one that sets a set-id mode, is refused with the other layers waived.
      leaves: An exploit of a call that is on the list.
      test: cage TestSelftest/seccomp/set-id modes
      in: internal/selftest/cagesuite/seccomp.go
      mutants:
        - {name: no filter, file: cage/internal/inside/confine.go,
           from: "setup.Filter != \"\" {",
           to: "false {"}
    - id: host-network
      surfaces: [cage]
      boundary: eBPF
      closes: No socket reaches the host, with the other layers waived.
      leaves: Runs without root, which have the network namespace alone.
      test: cage TestSelftest/ebpf
      in: internal/selftest/cagesuite/network.go
      mutants:
        - {name: sending is not hooked, file: cage/internal/egress/egress.go,
           from: "\t\tebpf.AttachCGroupUDP4Sendmsg: loaded.Sendmsg4, ebpf.AttachCGroupUDP6Sendmsg: loaded.Sendmsg6,\n",
           to: ""}
        - {name: connecting is not hooked, file: cage/internal/egress/egress.go,
           from: "\t\tebpf.AttachCGroupInet4Connect: loaded.Connect4, ebpf.AttachCGroupInet6Connect: loaded.Connect6,\n",
           to: ""}
    - id: privileges
      surfaces: [cage]
      boundary: The identity
      closes: A tool has no capability, and can gain none.
      leaves: What its user may do in a root.
      test: cage TestSelftest/identity/no capabilities, now or after exec
      in: internal/selftest/cagesuite/processes.go
      mutants:
        - {name: the bounding set stays, file: cage/internal/inside/confine.go,
           from: "held[0].Effective&(1<<unix.CAP_SETPCAP) != 0;",
           to: "false;"}
    - id: clipboard
      surfaces: [cage]
      boundary: The terminal's filter
      closes: No escape sequence of a tool's reads the clipboard, nor writes it without a grant.
      leaves: Output that reaches the terminal through a pipe or a file.
      test: test TestTheClipboardIsOutOfReach
      mutants:
        - {name: the terminal has no filter, file: internal/cli/job.go,
           from: "\t\tj.relay.Filter(j.screens.filter)\n",
           to: ""}
    - id: another-project
      surfaces: [cage]
      boundary: The project's HOME
      closes: Of a file that holds a login, no other member reaches another project.
      leaves: The login itself, which any project can replace.
      test: internal/homes TestMembers
      mutants:
        - {name: whole files are shared, file: internal/homes/members.go,
           from: "{ return len(m) > 0 && ",
           to: "{ return false && "}
    - id: hidden-files
      surfaces: [cage]
      boundary: The covers
      closes: A secret in a root cannot be read.
      leaves: Its copies, and one that appears during a call.
      test: cage TestSelftest/covers/hidden files
      in: internal/selftest/cagesuite/covers.go
      mutants:
        - {name: a mask shows the file, file: cage/internal/inside/view.go,
           from: "Clone(unix.AT_FDCWD, maskFile)",
           to: "Clone(f.content, \"\")"}
    - id: secrets-on-path
      surfaces: [cage]
      boundary: The covers
      closes: A secret in a directory on PATH cannot be read.
      leaves: One that lies deep in a whole installation.
      test: test TestResults/caged/path-secrets
      in: test/testdata/results/path-secrets.txtar
      mutants:
        - {name: only the top is searched, file: cage/site.go,
           from: " || inferred && h.Mixed",
           to: ""}
    - id: write-lost
      surfaces: [cage]
      boundary: The guard of new names
      closes: A file cannot be made above a root, where it would end with the session.
      leaves: Scratch, and hosts on which seccomp has no listener to give.
      test: test TestResults/caged/writes
      in: test/testdata/results/writes.txtar
      mutants:
        - {name: every name is taken, file: cage/writes.go,
           from: "!exists && !s.scratch.takes(name)",
           to: "false && !s.scratch.takes(name)"}
    - id: moved-file-lost
      surfaces: [cage]
      boundary: The guard of new names
      closes: What a tool moves from a root to scratch is kept on disk, less what is hidden.
      leaves: A copy that is followed by a deletion.
      test: test TestResults/caged/moves
      in: test/testdata/results/moves.txtar
      mutants:
        - {name: nothing is kept, file: cage/moves.go,
           from: "if !canMove {",
           to: "if !canMove || true {"}
        - {name: hidden files are kept too, file: cage/internal/keep/keep.go,
           from: "if w.skipped[w.path] {",
           to: "if false {"}

- family: Credential misuse
  threats:
    - id: secret-in-settings
      surfaces: [cage]
      boundary: The copy of the user's settings
      closes: A token or password in git's configuration does not follow the tool.
      leaves: A secret that has neither the name nor the form of one.
      test: test TestSettings/caged/git
      in: test/testdata/settings/git.txtar
      mutants:
        - {name: every setting follows, file: internal/toolconfig/gitconfig.go,
           from: "case !isGitSecret(g):",
           to: "case !isGitSecret(g) || true:"}
    - id: key-misused
      surfaces: [cage]
      boundary: The signer of commits
      closes: The user's key signs nothing but commits, and a repository's configuration runs nothing outside.
      leaves: Any commit that the tool composes.
      test: test TestSettings/caged/git-sign-ssh
      in: test/testdata/settings/git-sign-ssh.txtar
      mutants:
        - {name: any text is signed, file: internal/gitsign/signer.go,
           from: "case !commitForm().Match(asked.Text):",
           to: "case !commitForm().Match(asked.Text) && false:"}
        - {name: any file names the program, file: internal/gitsign/key.go,
           from: "if !writable || ",
           to: "if true || !writable || "}
    - id: credential-elsewhere
      surfaces: [broker]
      boundary: The credential's scope
      closes: A secret goes only with the methods and paths of its own destinations.
      leaves: All that it can do there.
      test: broker TestSelftest/credentials
      in: internal/selftest/brokersuite/credentials.go
      mutants:
        - {name: any path, file: broker/credential.go,
           from: "scope.covers(d) && scope.allows(q) && (q.scheme",
           to: "scope.covers(d) && (q.scheme"}
        - {name: bodies are not scrubbed, file: broker/response.go,
           from: "body.source = newReader(body.source, c.secrets.Load)",
           to: "_, _ = c, newReader"}
    - id: destination-substituted
      seam: true
      surfaces: [broker]
      boundary: The one normalised destination
      closes: The name that was judged is the one that is dialled and spoken to.
      leaves: A server that fronts other sites.
      test: broker TestSelftest/destinations
      in: internal/selftest/brokersuite/destinations.go
      mutants:
        - {name: any name will do, file: broker/link.go,
           from: "if err != nil || !d.answersTo(claimed) &&",
           to: "if err != nil || false &&"}
        - {name: any address will do, file: broker/plan.go,
           from: "if kind == \"\" ||",
           to: "if true ||"}
    - id: body-substituted
      seam: true
      surfaces: [pinned requests]
      boundary: The pin
      closes: The body that was captured is the body that is sent.
      leaves: Headers.
      test: broker TestSelftest/pins
      in: internal/selftest/brokersuite/pins.go
      mutants:
        - {name: any body, file: broker/pin.go,
           from: "p.BodySHA256 != x.bodyHash",
           to: "false && p.BodySHA256 != x.bodyHash"}
        - {name: no expiry, file: broker/pin.go,
           from: "time.Now().Unix() >= p.ExpiresAt",
           to: "false && time.Now().Unix() >= p.ExpiresAt"}

- family: Forged detector events
  threats:
    - id: event-forged
      surfaces: [events]
      boundary: The ingress
      closes: A forged, untrusted, cross-tenant, stale or future-dated event reaches no table.
      leaves: A trusted producer that lies.
      test: internal/selftest/temporalsuite TestSelftest/ingress-mutations
      in: internal/selftest/temporalsuite/provenance.go
      mutants:
        - {name: no signature check, file: ingress/gate.go,
           from: "!ed25519.Verify(p.Key, []byte(domain+s.body), unhex(s.Signature))",
           to: "false && !ed25519.Verify(p.Key, []byte(domain+s.body), unhex(s.Signature))"}
        - {name: any tenant, file: ingress/gate.go,
           from: "b.Tenant != p.Tenant",
           to: "false && b.Tenant != p.Tenant"}
        - {name: any age, file: ingress/gate.go,
           from: "b.Time < now.Add(-g.options.MaxAge).UnixMilli()",
           to: "false && b.Time < now.Add(-g.options.MaxAge).UnixMilli()"}
    - id: producer-overreach
      surfaces: [events]
      boundary: The ingress
      closes: A revoked key says nothing, and an advisory one reaches no rule.
      leaves: Events from before the revocation.
      test: internal/selftest/temporalsuite TestSelftest/producer-provenance
      in: internal/selftest/temporalsuite/provenance.go
      mutants:
        - {name: revoked keys serve, file: ingress/gate.go,
           from: "case p.Revoked:",
           to: "case false:"}
        - {name: advice counts, file: ingress/gate.go,
           from: "b.Trust != Advisory && !p.Detector",
           to: "false && b.Trust != Advisory && !p.Detector"}
    - id: receipt-borrowed
      seam: true
      surfaces: [events]
      boundary: The ingress
      closes: The receipt behind an event is of that event's own session.
      leaves: Events that claim no receipt.
      test: internal/selftest/temporalsuite TestSelftest/receipt-provenance
      in: internal/selftest/temporalsuite/provenance.go
      mutants:
        - {name: any session, file: ingress/gate.go,
           from: "metadata.Session != b.Subject.Session || r.Cap",
           to: "r.Cap"}
    - id: node-impersonated
      surfaces: [fleet, events]
      boundary: The collector's ingress
      closes: One node's events cannot count as another's.
      leaves: What a node that is taken says of itself.
      test: test TestANodesFindingsAndTrustedEventsAreCollected
      mutants:
        - {name: any name, file: internal/detect/peer.go,
           from: "return found && name.String() != n.name",
           to: "return found && name.String() == \"\""}

- family: Key-history substitution
  threats:
    - id: history-rewritten
      surfaces: [key log]
      boundary: The verifier
      closes: No key event is left out, moved or replaced.
      leaves: A history that nobody else has seen.
      test: keyring TestALogNeitherForksNorShrinks
      mutants:
        - {name: events are not chained, file: keyring/history.go,
           from: "e.Previous != h.lastLeaf()",
           to: "false && e.Previous != h.lastLeaf()"}
    - id: event-unauthorised
      surfaces: [key log]
      boundary: The verifier
      closes: A key event counts only with the signatures that its kind takes.
      leaves: A thief who has the recovery keys too.
      test: internal/selftest/keyringsuite TestSelftest/history
      in: internal/selftest/keyringsuite/history.go
      mutants:
        - {name: any signer, file: keyring/rules.go,
           from: "!slices.Contains(signers, key)",
           to: "false && !slices.Contains(signers, key)"}
        - {name: no threshold, file: keyring/rules.go,
           from: "offline && len(others) < h.recovery.Threshold",
           to: "false && offline && len(others) < h.recovery.Threshold"}
    - id: stolen-key
      surfaces: [receipts, bundles]
      boundary: The tenures
      closes: A key's signature counts only within its tenure.
      leaves: Receipts that the thief signed before anybody knew.
      test: internal/selftest/keyringsuite TestSelftest/tenures
      in: internal/selftest/keyringsuite/tenures.go
      mutants:
        - {name: a tenure never ends, file: keyring/history.go,
           from: "case t.Status == Active:\n\t\treturn nil",
           to: "case t.Status == Active || t.Status == Retired:\n\t\treturn nil"}
    - id: quorum-missing
      surfaces: [bundles]
      boundary: The verifier
      closes: Fewer witnesses than the quorum date nothing.
      leaves: A quorum that colludes.
      test: internal/selftest/keyringsuite TestSelftest/quorums
      in: internal/selftest/keyringsuite/quorums.go
      mutants:
        - {name: one witness will do, file: keyring/anchor.go,
           from: "switch needed := q.Needed(); {",
           to: "switch needed := min(q.Needed(), 1); {"}
    - id: log-forked
      surfaces: [fleet]
      boundary: The collector
      closes: A node cannot replace or take back what it has shipped, and nobody else can ship for it.
      leaves: Receipts that it never shipped.
      test: internal/collector TestContradictionsAndStrangers
      mutants:
        - {name: anybody ships, file: internal/collector/mirror.go,
           from: "signer != m.history.Active()",
           to: "false && signer != m.history.Active()"}
        - {name: a log may shrink, file: internal/collector/mirror.go,
           from: "fresh && head.Size < max(m.Held.Receipts, m.Promised.Size)",
           to: "false && fresh && head.Size < max(m.Held.Receipts, m.Promised.Size)"}
        - {name: promises lapse, file: internal/collector/mirror.go,
           from: "[]keyring.Head{m.Promised}",
           to: "[]keyring.Head{}"}
    - id: enrolment-hijacked
      seam: true
      surfaces: [fleet]
      boundary: The collector
      closes: The key log that enrols is the one that the token's holder meant.
      leaves: A token that is stolen before its use.
      test: internal/collector TestATokenBindsOneNameToOneKeyLog
      mutants:
        - {name: no MAC, file: internal/collector/enrolment.go,
           from: "!hmac.Equal(e.MAC, e.Bind(secret, m.history.Head()))",
           to: "false && !hmac.Equal(e.MAC, e.Bind(secret, m.history.Head()))"}
    - id: standing-forged
      seam: true
      surfaces: [fleet]
      boundary: The shipper
      closes: Only the collector's signed word takes a record out of a node's outbox.
      leaves: A bus that delivers nothing, while the node's disk fills.
      test: test TestOnlyTheCollectorEmptiesAnOutbox
      mutants:
        - {name: anybody confirms, file: internal/member/shipper.go,
           from: "signer != s.as.Collector ||",
           to: "false && signer != s.as.Collector ||"}
    - id: archived-uncollected
      seam: true
      surfaces: [fleet, archives]
      boundary: The archiver
      closes: A node prunes no receipt that its collector lacks.
      leaves: Receipts that it archived before it had a fleet.
      test: test TestNothingIsArchivedBeforeItIsCollected
      mutants:
        - {name: nothing waits for the collector, file: internal/node/orders.go,
           from: "min(position, membership.Collected.Receipts)",
           to: "max(position, membership.Collected.Receipts)"}

- family: Unsafe containment recovery
  threats:
    - id: plan-misreported
      surfaces: [containment]
      boundary: The plan's life
      closes: A control that remains is never reported as lifted.
      leaves: What a session sent before the plan.
      test: internal/contain TestWhateverHappensPlansReportWhatIsInForce
      mutants:
        - {name: a failed lift counts, file: internal/contain/plan.go,
           from: "remains := p.has(client.Remaining)",
           to: "remains := false"}
    - id: plan-dropped
      surfaces: [containment, restarts]
      boundary: The plan's claims
      closes: Neither the end of another plan nor a restart lifts what a plan holds.
      leaves: Sessions, which end with the node.
      test: internal/contain TestAPlanOutlivesAnothersEndAndARestart
      mutants:
        - {name: plans share nothing, file: internal/contain/controls.go,
           from: "case other != \"\":",
           to: "case other != \"\" && false:"}
        - {name: a restart forgets the plans, file: internal/contain/manager.go,
           from: "m.Adopt(left)",
           to: "m.Adopt(left[:0])"}
    - id: plan-unapplied
      seam: true
      surfaces: [containment]
      boundary: The read-back
      closes: The plan that is signed as active is the one that the kernel holds.
      leaves: Root, who can change the kernel's state between two looks.
      test: test TestAControlIsReportedAsTheKernelHasIt
      mutants:
        - {name: the kernel is not asked, file: internal/node/containment.go,
           from: "err == nil && !holds(found) {",
           to: "err == nil && !holds(found) && false {"}

- family: Interrupted external effect
  threats:
    - id: run-uncaptured
      seam: true
      surfaces: [every call]
      boundary: Dispatch
      closes: No tool runs before its capture is on disk.
      leaves: A disk that ignores a sync.
      test: internal/node TestNothingRunsWithoutItsCapture
      mutants:
        - {name: a failed capture is passed over, file: internal/node/dispatch.go,
           from: "context.WithoutCancel(ctx), en); err != nil {",
           to: "context.WithoutCancel(ctx), en); err != nil && false {"}
    - id: outcome-unknown
      surfaces: [API, restarts]
      boundary: Recovery
      closes: A call whose outcome is unknown is closed once, and denied until it is reconciled.
      leaves: What the tool had done by then.
      test: internal/selftest/restartsuite TestSelftest/reconciliation
      in: internal/selftest/restartsuite/reconciliation.go
      mutants:
        - {name: nothing waits for the operator, file: internal/host/request.go,
           from: "case memory.Unreconciled():",
           to: "case false:"}
    - id: request-repeated
      surfaces: [API, providers]
      boundary: The request's id
      closes: A request id runs once, and serves no other content.
      leaves: Calls without an id.
      test: internal/selftest/deliverysuite TestSelftest/duplicates
      in: internal/selftest/deliverysuite/duplicates.go
      mutants:
        - {name: other content gets the first reply, file: internal/host/request.go,
           from: "case r.digest != \"\" &&",
           to: "case f != nil && r.digest != \"\" &&"}
