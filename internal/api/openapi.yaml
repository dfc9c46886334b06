openapi: 3.1.0
info:
  title: chio-node
  version: "1"
  description: >-
    Served on a Unix socket, whose peer credentials identify the caller. A body is one JSON
    object of up to 17 MiB, and an unknown member in it is an error. Replies may gain members.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers: [{url: "http://chio"}]

paths:
  /v1/sessions:
    post:
      operationId: openSession
      summary: Open a session, and return once its first cage stands
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Grants"}}}}
      responses:
        "201": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listSessions
      summary: List the caller's sessions, oldest first
      parameters: [{$ref: "#/components/parameters/All"}]
      responses:
        "200": {description: The sessions, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Session"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: showSession
      summary: Describe one of the caller's sessions
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: closeSession
      summary: Close a session, and cancel its calls
      responses:
        "204": {description: Each call has its receipt and nothing of the session is left}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/calls:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: call
      summary: Call a tool
      description: A request id that has been used gets its first reply, whatever the session. The call runs on if the client leaves.
      parameters: [{name: follow, in: query, description: Answer with events, schema: {type: boolean}}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Call"}}}}
      responses:
        "200":
          description: The call has its receipt, which may be a denial
          content:
            application/json: {schema: {$ref: "#/components/schemas/Reply"}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}
        "202": {$ref: "#/components/responses/UnderWay"}
        default: {$ref: "#/components/responses/Error"}
  /v1/calls/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: showCall
      summary: Get the reply to one of the caller's request ids, also after a restart
      parameters: [{name: wait, in: query, description: Wait for the receipt, schema: {type: boolean}}]
      responses:
        "200": {$ref: "#/components/responses/Finished"}
        "202": {$ref: "#/components/responses/UnderWay"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: cancelCall
      summary: Cancel a call, unless it has finished
      responses:
        "200": {$ref: "#/components/responses/Finished"}
        default: {$ref: "#/components/responses/Error"}
  /v1/calls/{id}/output:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: followCall
      summary: Follow a call's output
      responses:
        "200": {description: One event a line, content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tools:
    get:
      operationId: listTools
      summary: List the tools that the caller may use
      responses:
        "200": {description: The tools, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Tool"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/approvals:
    get:
      operationId: listApprovals
      summary: List the caller's calls that wait, or all for an operator
      responses:
        "200": {description: Oldest first, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Approval"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/approvals/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: answerApproval
      summary: Grant or deny one call, as an operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
      responses:
        "200": {description: The call that was answered, content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/reconciliations:
    get:
      operationId: listUnreconciled
      summary: List the caller's calls whose outcome is unknown, or all for an operator
      responses:
        "200": {description: The oldest thousand, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Unreconciled"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/reconciliations/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: resolve
      summary: Sign an operator's finding on a call, by its id or its request id
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Finding"}}}}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Error"}
  /v1/events:
    post:
      operationId: submitEvent
      summary: Verify one signed event, and return once it is stored
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - {$ref: "#/components/schemas/SignedEvent"}
                - {type: object, required: [event], properties: {event: {$ref: "#/components/schemas/SignedEvent"}, receipt: {$ref: "#/components/schemas/Receipt"}}}
      responses:
        "202": {$ref: "#/components/responses/Intake"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listEvents
      summary: List the next events, as an operator may
      parameters: [{$ref: "#/components/parameters/After"}, {$ref: "#/components/parameters/Session"}]
      responses:
        "200": {description: None at the end, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/StoredEvent"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/events/batch:
    post:
      operationId: submitEvents
      summary: Take up to 10,000 lines, each an event, and keep those that pass
      requestBody: {required: true, content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/SignedEvent"}}}}
      responses:
        "202": {$ref: "#/components/responses/Intake"}
        default: {$ref: "#/components/responses/Error"}
  /v1/attributions:
    post:
      operationId: attribute
      summary: Find the session of a process, as an operator may
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Process"}}}}
      responses:
        "200": {description: Its members are empty if there is none, content: {application/json: {schema: {$ref: "#/components/schemas/Subject"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/findings:
    get:
      operationId: listFindings
      summary: List the next findings, as an operator may
      parameters: [{$ref: "#/components/parameters/After"}, {$ref: "#/components/parameters/Session"}]
      responses:
        "200": {description: None at the end, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/StoredFinding"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/plans:
    get:
      operationId: listPlans
      summary: List the containment plans that have not ended, as an operator may
      parameters: [{name: all, in: query, description: Include the last thousand that have, schema: {type: boolean}}]
      responses:
        "200": {description: The plans, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Plan"}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: makePlan
      summary: Contain an open session, as an operator may
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
      responses:
        "201": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Error"}
  /v1/plans/{id}/apply:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: applyPlan
      summary: Approve a plan that waits, as an operator may
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Remark"}}}}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Error"}
  /v1/plans/{id}/lift:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: liftPlan
      summary: Lift or cancel a plan, as an operator may
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Remark"}}}}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Error"}
  /v1/receipts:
    get:
      operationId: listReceipts
      summary: Get the caller's next receipts, oldest first
      parameters:
        - {$ref: "#/components/parameters/All"}
        - {name: after, in: query, description: The next of the page before, schema: {type: integer, minimum: 0}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - {name: session, in: query, schema: {type: string}}
      responses:
        "200": {description: A page that is empty at the end of the log, content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/receipts/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: showReceipt
      summary: Find a receipt by its id, a prefix of that, a request id, or "last"
      parameters: [{$ref: "#/components/parameters/All"}]
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Error"}
  /v1/log:
    get:
      operationId: verifyLog
      summary: Have the node check every receipt against its checkpoint, its key log and its witnesses
      parameters: [{name: progress, in: query, description: Answer in lines of which the last has the audit or the error, schema: {type: boolean}}]
      responses:
        "200":
          description: What it proved
          content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}, application/x-ndjson: {schema: {$ref: "#/components/schemas/Progress"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/bundles:
    post:
      operationId: export
      summary: Get receipts with all that it takes to verify them offline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}}
      responses:
        "200": {description: A chio.receipt-bundle.v1, content: {application/x-ndjson: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/archives:
    post:
      operationId: archive
      summary: As an operator, archive and prune the receipts that are old enough
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false}}}}
      responses:
        "200": {description: Those that were made, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Archive"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/restorations:
    post:
      operationId: restore
      summary: As the node's own user, restore the backup that chio restore has unpacked
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Restoration"}}}}
      responses:
        "202": {description: It is checked and the node drains, content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/keys:
    get:
      operationId: showKeys
      summary: Get the key log
      responses:
        "200": {description: With its newest anchor, content: {application/json: {schema: {$ref: "#/components/schemas/Keyring"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: changeKeys
      summary: As an operator, rotate, abort, revoke or recover
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/KeyOrder"}}}}
      responses:
        "200": {description: The keys as they now stand, content: {application/json: {schema: {$ref: "#/components/schemas/KeyOutcome"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/anchors:
    post:
      operationId: witness
      summary: As an operator, have the witnesses cosign both logs now
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false}}}}
      responses:
        "200": {description: The keys as they now stand, content: {application/json: {schema: {$ref: "#/components/schemas/KeyOutcome"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/flows:
    get:
      operationId: listFlows
      summary: List the last thousand sessions that have a label, each with its last rise
      responses:
        "200": {description: The caller's or all for an operator, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Flow"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/flows/{id}:
    parameters: [{name: id, in: path, required: true, description: A session's id, schema: {type: string}}]
    get:
      operationId: showFlow
      summary: Get a session's label, also after it has ended
      responses:
        "200": {description: How it came by that, content: {application/json: {schema: {$ref: "#/components/schemas/Flow"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/declassifications:
    post:
      operationId: declassify
      summary: Put a signed grant in force or, as an operator, have the node sign one
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Declassification"}}}}
      responses:
        "201": {description: The grant, content: {application/json: {schema: {$ref: "#/components/schemas/DeclassificationGrant"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/providers/{name}:
    parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/Provider"}]
    post:
      operationId: runTurn
      summary: Run the calls in a model's response, in their order
      parameters: [{name: request_id, in: query, description: "The calls get the request ids ID.0, ID.1 and so on", schema: {type: string}}]
      requestBody: {required: true, content: {application/json: {schema: {type: object, description: The provider's answer as it came}}}}
      responses:
        "200": {description: Also if calls were denied, content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/providers/{name}/tools:
    parameters: [{$ref: "#/components/parameters/Provider"}]
    get:
      operationId: exportTools
      summary: List your tools in a provider's schema
      responses:
        "200": {description: What a request has as its tools, content: {application/json: {schema: {type: array, items: {type: object}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/clearings:
    post:
      operationId: clearLabels
      summary: As an operator, take from files the labels that sessions have left
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Clearing"}}}}
      responses:
        "200": {description: The count, content: {application/json: {schema: {$ref: "#/components/schemas/Clearing"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/decoys:
    get:
      operationId: listDecoys
      summary: As an operator, list the decoys
      responses:
        "200": {description: Oldest first, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Decoy"}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: changeDecoys
      summary: As an operator, plan, arm, rotate or retire some
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DecoyOrder"}}}}
      responses:
        "200": {description: Those that have changed, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Decoy"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/fleet:
    get:
      operationId: showFleet
      summary: As an operator, see this node's place in its fleet
      responses:
        "200": {description: How this node stands, content: {application/json: {schema: {$ref: "#/components/schemas/Fleet"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/fleet/enrolment:
    post:
      operationId: enrol
      summary: As an operator, enrol this node with a token
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Invitation"}}}}
      responses:
        "200": {description: How this node stands, content: {application/json: {schema: {$ref: "#/components/schemas/Fleet"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/fleet/orders:
    post:
      operationId: sendOrder
      summary: As an operator, put a signed order on the bus
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [order, key, signature], properties: {order: {type: object}, key: {type: string}, signature: {type: string}}}}}}
      responses:
        "200": {description: How this node stands, content: {application/json: {schema: {$ref: "#/components/schemas/Fleet"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/fleet/invitations:
    post:
      operationId: invite
      summary: As the collector's operator, make a token
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Invitation"}}}}
      responses:
        "200": {description: With the token, content: {application/json: {schema: {$ref: "#/components/schemas/Invitation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/fleet/nodes:
    get:
      operationId: listNodes
      summary: As the collector's operator, list the nodes
      responses:
        "200": {description: By name, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/FleetNode"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/fleet/nodes/{name}:
    parameters: [{$ref: "#/components/parameters/Node"}]
    delete:
      operationId: removeNode
      summary: Take nothing more from a node
      responses:
        "200": {description: As it last stood, content: {application/json: {schema: {$ref: "#/components/schemas/FleetNode"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/fleet/nodes/{name}/receipts:
    parameters: [{$ref: "#/components/parameters/Node"}]
    get:
      operationId: nodeReceipts
      summary: List a node's receipts
      parameters: [{name: after, in: query, schema: {type: integer, minimum: 0}}]
      responses:
        "200": {description: The next few, content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/fleet/nodes/{name}/findings:
    parameters: [{$ref: "#/components/parameters/Node"}]
    get:
      operationId: nodeFindings
      summary: List a node's own findings
      parameters: [{name: after, in: query, schema: {type: integer, minimum: 0}}]
      responses:
        "200": {description: The next few, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/StoredFinding"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/fleet/nodes/{name}/keys:
    parameters: [{$ref: "#/components/parameters/Node"}]
    get:
      operationId: nodeKeys
      summary: Get a node's key log
      responses:
        "200": {description: Its events, content: {application/json: {schema: {type: array, items: {type: object}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      operationId: status
      summary: Describe the node
      responses:
        "200": {description: The counts are the caller's or all for an operator, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/health:
    get:
      operationId: health
      summary: Ask whether calls are taken
      responses:
        "200": {description: They are, content: {application/json: {schema: {type: object, properties: {status: {const: ready}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/openapi.yaml:
    get:
      operationId: describe
      summary: Get this description
      responses:
        "200": {description: It is YAML, content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/attach:
    post:
      operationId: attach
      summary: Pass descriptors for a run, as the chio command does
      responses:
        "101": {description: What follows is private to chio and changes between versions}
        default: {$ref: "#/components/responses/Error"}

components:
  parameters:
    Node: {name: name, in: path, required: true, schema: {type: string}}
    Provider: {name: name, in: path, required: true, schema: {enum: [openai, openai-chat, anthropic, bedrock, gemini, mistral, groq, ollama, cohere]}}
    ID: {name: id, in: path, required: true, schema: {type: string}}
    All: {name: all, in: query, description: Include every caller's as an operator may, schema: {type: boolean}}
    After: {name: after, in: query, description: The last position of the page before, schema: {type: integer}}
    Session: {name: session, in: query, description: Only those about this session, schema: {type: string}}

  responses:
    Intake: {description: What is not refused is on disk, content: {application/json: {schema: {$ref: "#/components/schemas/Intake"}}}}
    Plan: {description: The plan as it now stands, content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
    Session: {description: The session, content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
    Finished: {description: The call has its receipt, content: {application/json: {schema: {$ref: "#/components/schemas/Reply"}}}}
    UnderWay: {description: The call is captured or waits for an operator, content: {application/json: {schema: {$ref: "#/components/schemas/Reply"}}}}
    Receipt: {description: The receipt, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
    Error:
      description: 400 invalid_data, 403 not_admitted, forbidden or integrity_failure, 404 not_found, 408 too_slow, 413 too_large, 429 too_many, 503 unavailable
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Error"}}}}}

  schemas:
    Texts: {type: array, items: {type: string}}
    Time: {type: string, format: date-time}
    Receipt: {type: object, description: A chio.receipt.v1}
    Grants:
      type: object
      description: The flags of chio run. Paths are absolute, or relative to cwd.
      additionalProperties: false
      properties:
        roots: {$ref: "#/components/schemas/Texts"}
        write: {$ref: "#/components/schemas/Texts"}
        read: {$ref: "#/components/schemas/Texts"}
        hide: {$ref: "#/components/schemas/Texts"}
        protect: {$ref: "#/components/schemas/Texts"}
        reveal: {$ref: "#/components/schemas/Texts"}
        sockets: {$ref: "#/components/schemas/Texts"}
        devices: {$ref: "#/components/schemas/Texts"}
        cwd: {type: string, description: The first root by default}
        env: {$ref: "#/components/schemas/Texts", description: NAME=VALUE; or NAME to pass one of environment}
        environment: {$ref: "#/components/schemas/Texts", description: The caller's own variables; PATH finds its toolchains and HOME its caches}
        home: {type: string}
        allow_hosts: {$ref: "#/components/schemas/Texts"}
        allow_http: {$ref: "#/components/schemas/Texts"}
        credentials: {$ref: "#/components/schemas/Texts"}
        publish: {$ref: "#/components/schemas/Texts"}
        timeout: {type: string, examples: [90s]}
        memory: {type: string, examples: [512M]}
        pids: {type: integer}
        cpus: {type: number}
        profiles: {$ref: "#/components/schemas/Texts"}
        policies: {$ref: "#/components/schemas/Texts", description: Files that narrow the node's policy}
        origin: {type: object}
        context: {type: object, additionalProperties: {type: string}}
        without: {$ref: "#/components/schemas/Texts", description: For the node's own user alone}
        draft: {type: object, description: What the chio command sends in place of all else}
    Session:
      type: object
      required: [id, uid, roots, cwd, layers, running, opened_at, used_at]
      properties:
        id: {type: string}
        uid: {type: integer}
        roots: {$ref: "#/components/schemas/Texts"}
        cwd: {type: string}
        layers: {$ref: "#/components/schemas/Texts"}
        running: {type: integer}
        opened_at: {$ref: "#/components/schemas/Time"}
        used_at: {$ref: "#/components/schemas/Time"}
        notes: {$ref: "#/components/schemas/Texts"}
    Tool:
      type: object
      required: [name, description, input_schema]
      properties: {name: {type: string}, description: {type: string}, input_schema: {type: object}, read_only: {type: boolean}}
    Call:
      type: object
      required: [tool]
      additionalProperties: false
      properties:
        request_id: {type: string, maxLength: 256, description: Made up if it is absent}
        tool: {type: string, maxLength: 256}
        params: {type: object, description: As the tool's input_schema has them}
        background: {type: boolean}
        capability: {type: object, description: A token of the node's}
        proof: {type: object}
    Reply:
      type: object
      required: [request_id, state]
      properties:
        request_id: {type: string}
        state: {enum: [awaiting_approval, running, finished]}
        receipt: {$ref: "#/components/schemas/Receipt"}
        output: {anyOf: [{$ref: "#/components/schemas/CommandOutput"}, {type: object}]}
        output_expired: {type: boolean}
        denial: {type: string, description: Why the verdict is not allow}
        finding: {$ref: "#/components/schemas/Receipt"}
    CommandOutput:
      type: object
      required: [exit_code, stdout, stderr]
      properties:
        exit_code: {type: integer}
        stdout: {type: string}
        stderr: {type: string}
        stdout_omitted: {type: integer}
        stderr_omitted: {type: integer}
        stdout_base64: {type: string}
        stderr_base64: {type: string}
        timed_out: {type: boolean}
        killed: {type: array, items: {type: string}}
        error: {type: string}
    Event:
      type: object
      description: A piece of output. The last has reply or error.
      properties:
        stream: {enum: [stdout, stderr]}
        data: {type: string}
        skipped: {type: integer}
        reply: {$ref: "#/components/schemas/Reply"}
        error: {$ref: "#/components/schemas/Error"}
    Approval:
      type: object
      required: [id, uid, session, request_id, server, tool, params, roots, reasons, expires_at]
      properties:
        id: {type: string}
        uid: {type: integer}
        session: {type: string}
        request_id: {type: string}
        server: {type: string}
        tool: {type: string}
        params: {type: object}
        roots: {$ref: "#/components/schemas/Texts"}
        reasons: {$ref: "#/components/schemas/Texts"}
        expires_at: {$ref: "#/components/schemas/Time"}
    Answer:
      type: object
      required: [grant]
      additionalProperties: false
      properties: {grant: {type: boolean}, note: {type: string, maxLength: 4096}}
    Unreconciled:
      type: object
      required: [id, uid, request_id, receipt]
      properties: {id: {type: string}, uid: {type: integer}, request_id: {type: string}, receipt: {$ref: "#/components/schemas/Receipt"}}
    Finding:
      type: object
      required: [outcome]
      additionalProperties: false
      properties: {outcome: {enum: [executed, not-executed, unknown]}, note: {type: string, maxLength: 4096}}
    Page:
      type: object
      required: [receipts, next]
      properties: {receipts: {type: array, items: {$ref: "#/components/schemas/Receipt"}}, positions: {type: array, items: {type: integer}}, next: {type: integer}}
    Audit:
      type: object
      required: [origin, size, root, verified, witnessed_receipts, lag_seconds, absent, policies, without_policy, key_events, witnessed_key_events]
      properties:
        origin: {type: string}
        size: {type: integer}
        root: {type: string}
        verified: {type: integer}
        witnessed_receipts: {type: integer}
        dates: {type: array, items: {$ref: "#/components/schemas/Dated"}}
        lag_seconds: {type: integer, description: The most by which a receipt's time differs from its witnesses'}
        left_out: {type: array, items: {$ref: "#/components/schemas/Range"}}
        absent: {type: integer}
        disowned: {type: array, items: {$ref: "#/components/schemas/Range"}}
        policies: {type: integer}
        without_policy: {type: integer}
        key_events: {type: integer}
        witnessed_key_events: {type: integer}
        as_of: {$ref: "#/components/schemas/Time"}
        restarts: {type: array, items: {type: integer}}
        unreachable: {type: string, description: Why the witnesses could not be asked}
    Range:
      type: object
      required: [first, last]
      properties:
        first: {type: integer}
        last: {type: integer}
    Dated:
      type: object
      required: [first, last, by]
      properties:
        first: {type: integer}
        last: {type: integer}
        by: {$ref: "#/components/schemas/Time"}
    Progress:
      type: object
      required: [position, size]
      properties:
        position: {type: integer}
        size: {type: integer}
        audit: {$ref: "#/components/schemas/Audit"}
        error: {$ref: "#/components/schemas/Error"}
    Selection:
      type: object
      additionalProperties: false
      properties:
        ids: {$ref: "#/components/schemas/Texts", description: These go with no other filter}
        session: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}
        all: {type: boolean}
        sizes: {type: array, items: {type: integer}, description: Those of checkpoints that the auditor has}
    Archive:
      type: object
      required: [first, last, file, sha256]
      properties:
        first: {type: integer}
        last: {type: integer}
        file: {type: string}
        sha256: {type: string}
    Restoration:
      type: object
      additionalProperties: false
      properties:
        replace: {type: boolean, description: Allow the loss of what the backup lacks}
    Label:
      type: object
      required: [kind]
      additionalProperties: false
      properties:
        kind: {enum: [top, known]}
        owners: {type: object, description: The readers of each, additionalProperties: {type: array, items: {type: string}}}
        compartments: {type: array, items: {type: string}}
    Flow:
      type: object
      required: [session, uid, tenant, label, label_hash, rises]
      properties:
        session: {type: string}
        uid: {type: integer}
        tenant: {type: string}
        label: {$ref: "#/components/schemas/Label"}
        label_hash: {type: string}
        rises: {type: array, items: {$ref: "#/components/schemas/Rise"}}
        sent: {type: object, description: The bytes that an open session has sent under each ceiling, additionalProperties: {type: integer}}
        grants: {type: array, items: {$ref: "#/components/schemas/FlowGrant"}}
    Rise:
      type: object
      required: [time, label, cause]
      properties:
        time: {type: string, format: date-time}
        label: {$ref: "#/components/schemas/Label"}
        cause: {type: string}
    FlowGrant:
      type: object
      required: [grant, consumed]
      properties:
        grant: {$ref: "#/components/schemas/DeclassificationGrant"}
        consumed: {type: boolean}
    DeclassificationGrant: {type: object, required: [body, authority_key, signature], properties: {body: {type: object}, authority_key: {type: string}, signature: {type: string}}}
    Declassification:
      type: object
      required: [session]
      additionalProperties: false
      properties:
        session: {type: string}
        capability: {type: string, description: The id of the token that the call brings}
        method: {type: string}
        url: {type: string}
        body_sha256: {type: string, description: That of an empty body by default}
        target: {type: string, description: A label's name or its JSON, default: public}
        purpose: {type: string}
        seconds: {type: integer, default: 600, maximum: 86400}
        grant: {$ref: "#/components/schemas/DeclassificationGrant"}
    Fleet:
      type: object
      required: [tenant, collector, connected, uncollected, report]
      properties:
        name: {type: string, description: Absent until the node has enrolled}
        tenant: {type: string}
        collector: {type: boolean}
        connected: {type: boolean}
        uncollected: {type: integer, description: Receipts that the collector has not confirmed}
        problem: {type: string}
        report: {$ref: "#/components/schemas/FleetReport"}
    FleetReport:
      type: object
      description: What a node says of itself
      required: [version, layers, policy_hash, policy_version, revocations, refused_orders]
      properties:
        version: {type: string}
        layers: {type: array, items: {type: string}}
        policy_hash: {type: string}
        policy_version: {type: integer, description: "That of the policy order in force, or 0"}
        revocations: {type: integer}
        refused_orders: {type: integer}
        last_refusal: {type: string}
    FleetNode:
      type: object
      required: [name, state, genesis_key, logs, last_contact, report, receipts, missing, gaps, refused]
      properties:
        name: {type: string}
        state: {enum: [current, gap, silent, forked]}
        genesis_key: {type: string}
        logs: {type: array, items: {type: string}, description: The verifier keys for witnesses}
        last_contact: {type: string, format: date-time}
        report: {$ref: "#/components/schemas/FleetReport"}
        receipts: {type: integer, description: The size of its log as far as that is verified}
        missing: {type: integer, description: Receipts of which only hashes came}
        checkpoint: {type: string}
        gaps: {type: integer, description: Times that it had to send something again}
        refused: {type: integer, description: Events and findings that did not pass}
        last_refusal: {type: string}
        fork: {type: string}
        evidence: {type: string, description: The checkpoint that showed the fork}
        selftest: {enum: [pass, fail, incomplete]}
        selftest_at: {type: string, format: date-time}
    Invitation:
      type: object
      additionalProperties: false
      properties:
        name: {type: string}
        ttl_ms: {type: integer, description: "15 minutes by default, and a day at most"}
        token: {type: string}
    Turn:
      type: object
      required: [messages, calls, receipts]
      properties:
        messages: {type: array, items: {type: object}, description: What to add to the conversation after the model's own message}
        calls: {type: array, items: {$ref: "#/components/schemas/TurnCall"}}
        receipts: {type: array, items: {$ref: "#/components/schemas/Receipt"}}
    TurnCall:
      type: object
      required: [call_id, request_id, tool]
      properties:
        call_id: {type: string, description: The provider's}
        request_id: {type: string, description: The node's}
        tool: {type: string}
        verdict: {enum: [allow, deny, cancelled, incomplete]}
        receipt_id: {type: string}
        denial: {type: string}
        error: {$ref: "#/components/schemas/Error"}
    Clearing:
      type: object
      required: [paths]
      additionalProperties: false
      properties:
        paths: {type: array, minItems: 1, maxItems: 1000, items: {type: string}}
        files: {type: integer, description: How many had a label}
    Lure:
      type: object
      required: [kind, name]
      additionalProperties: false
      properties:
        kind: {enum: [file, variable, tool]}
        name: {type: string}
        text: {type: string, description: "The content or the value, with {marker} in it, or a tool's description"}
    Decoy:
      type: object
      required: [id, kind, name, state, since]
      properties:
        id: {type: string}
        kind: {enum: [file, variable, tool]}
        name: {type: string}
        text: {type: string}
        state: {enum: [planned, materializing, armed, triggered, rotating, retired]}
        since: {type: string, format: date-time}
        replaces: {type: string}
        triggered_by: {type: string, description: The session that first presented it}
    DecoyOrder:
      type: object
      required: [action]
      additionalProperties: false
      properties:
        action: {enum: [plan, arm, rotate, retire]}
        lures: {type: array, description: A starter set by default, items: {$ref: "#/components/schemas/Lure"}}
        ids: {type: array, description: To arm all that are planned leave it out, items: {type: string}}
    KeyEvent: {type: object, description: A chio.key-event.v1}
    Tenure:
      type: object
      required: [key, status, from, to, honest, since]
      properties:
        key: {type: string}
        status: {enum: [pending, active, aborted, retired, revoked]}
        from: {type: integer}
        to: {type: integer}
        honest: {type: integer, description: Its receipts count up to this position}
        since: {type: integer}
    Recovery:
      type: object
      required: [keys, threshold]
      properties:
        keys: {$ref: "#/components/schemas/Texts"}
        threshold: {type: integer}
    Quorum:
      type: object
      required: [witnesses, threshold]
      properties:
        witnesses: {type: [array, "null"], items: {type: string}}
        threshold: {type: integer, description: 0 for a majority}
    Anchor:
      type: object
      required: [receipts, keys]
      properties:
        receipts: {type: string}
        keys: {type: string}
    Keyring:
      type: object
      required: [keys, events, protection, logs, quorum, receipts]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Tenure"}}
        events: {type: array, items: {$ref: "#/components/schemas/KeyEvent"}}
        recovery: {$ref: "#/components/schemas/Recovery"}
        protection: {type: string}
        logs: {$ref: "#/components/schemas/Texts", description: The verifier keys that a witness must know}
        quorum: {$ref: "#/components/schemas/Quorum"}
        anchor: {$ref: "#/components/schemas/Anchor"}
        receipts: {type: integer}
    KeyOutcome:
      type: object
      required: [keys, events, protection, logs, quorum, receipts]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Tenure"}}
        events: {type: array, items: {$ref: "#/components/schemas/KeyEvent"}}
        recovery: {$ref: "#/components/schemas/Recovery"}
        protection: {type: string}
        logs: {$ref: "#/components/schemas/Texts", description: The verifier keys that a witness must know}
        quorum: {$ref: "#/components/schemas/Quorum"}
        anchor: {$ref: "#/components/schemas/Anchor"}
        receipts: {type: integer}
        draft: {$ref: "#/components/schemas/KeyEvent", description: Nothing has changed until the recovery keys have signed this}
        unwitnessed: {type: string, description: Why no quorum has seen the key log}
    KeyOrder:
      type: object
      additionalProperties: false
      properties:
        kind: {enum: [rotate, abort, revoke, recover]}
        reason: {type: string}
        recovery: {$ref: "#/components/schemas/Recovery"}
        restart: {type: boolean}
        key: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        keep: {type: integer}
        signed: {$ref: "#/components/schemas/KeyEvent", description: A signed draft in place of all else}
    Status:
      type: object
      required: [version, pid, started_at, public_key, loaded_at, operator, sessions, running, approvals, unreconciled, contained, unwitnessed]
      properties:
        version: {type: string}
        pid: {type: integer}
        state_dir: {type: string, description: Told to the node's own user alone}
        problem: {type: string, description: Why calls are refused}
        started_at: {$ref: "#/components/schemas/Time"}
        public_key: {type: string}
        policy_hash: {type: string}
        loaded_at: {$ref: "#/components/schemas/Time"}
        reload_error: {type: string}
        operator: {type: boolean}
        sessions: {type: integer}
        running: {type: integer}
        approvals: {type: integer}
        unreconciled: {type: integer}
        contained: {type: integer, description: The plans that are in force}
        unwitnessed: {type: integer, description: The receipts that wait for the configured witnesses}
        witnessing: {type: string, description: Tells an operator why those failed}
    Error:
      type: object
      required: [kind, message]
      properties:
        kind: {enum: [invalid_data, integrity_failure, not_admitted, forbidden, not_found, too_slow, too_large, too_many, unavailable]}
        message: {type: string}
        fix: {type: string}
        code: {type: string, examples: ["urn:chio:error:guard:denied"]}
        cause: {$ref: "#/components/schemas/Cause"}
        receipt: {$ref: "#/components/schemas/Receipt"}
    SignedEvent:
      type: object
      required: [body, producer_key, signature]
      additionalProperties: false
      properties:
        body: {$ref: "#/components/schemas/Body"}
        producer_key: {type: string}
        algorithm: {const: ed25519}
        signature: {type: string}
    Body:
      type: object
      required: [event_id, event_time_unix_ms, ingest_time_unix_ms, tenant_id, producer_id, producer_key_id, subject, event_kind, severity, trust_class, source_receipt_id, evidence_references, policy_version]
      additionalProperties: false
      properties:
        event_id: {type: string}
        event_time_unix_ms: {type: integer}
        ingest_time_unix_ms: {type: integer}
        tenant_id: {type: string}
        producer_id: {type: string}
        producer_key_id: {type: string}
        subject: {$ref: "#/components/schemas/Subject"}
        event_kind: {enum: [canary_invocation, credential_access, declassification_attempt, detector_health, egress_attempt, flow_denial, tool_invocation, tripwire_observation, watermark_observation]}
        severity: {$ref: "#/components/schemas/Level"}
        trust_class: {enum: [internal_detector, verified_receipt, advisory]}
        source_receipt_id: {type: string}
        evidence_references: {type: array, minItems: 1, maxItems: 64, items: {type: string}}
        policy_version: {type: string}
        attributes: {type: object, maxProperties: 256, additionalProperties: {type: [string, number, boolean]}}
    Subject:
      type: object
      required: [subject_id, agent_id, session_id, capability_id, lineage_seed]
      additionalProperties: false
      properties:
        subject_id: {type: string}
        agent_id: {type: string}
        session_id: {type: string}
        capability_id: {type: string}
        lineage_seed: {type: string}
    Level: {enum: [informational, low, medium, high, critical]}
    Cause: {enum: [malformed, unsigned, untrusted, forged, cross_tenant, stale, future_dated, invalid_receipt, conflict]}
    Effect: {enum: [restrict_egress, suspend_session, throttle, throttle_cpu, suspend_capability, freeze_issuance, alert]}
    Mode: {enum: [automatic, approval, dry_run]}
    PlanState: {enum: [planned, awaiting_approval, applying, active, apply_partial, rolling_back, rollback_partial, lifted, cancelled, expired, failed]}
    Intake:
      type: object
      required: [accepted, repeated, refused]
      properties:
        accepted: {type: integer}
        repeated: {type: integer, description: Those of the accepted that were stored already}
        refused: {type: array, items: {$ref: "#/components/schemas/RefusedLine"}}
    RefusedLine:
      type: object
      required: [line, kind, cause, message]
      properties:
        line: {type: integer}
        kind: {enum: [invalid_data, integrity_failure]}
        cause: {$ref: "#/components/schemas/Cause"}
        message: {type: string}
    StoredEvent:
      type: object
      required: [position, event]
      properties:
        position: {type: integer}
        event: {$ref: "#/components/schemas/SignedEvent"}
    Process:
      type: object
      required: [seen_at]
      additionalProperties: false
      properties:
        pids: {type: array, items: {type: integer}, description: Its own and those of its ancestors}
        cgroup: {type: string}
        seen_at: {$ref: "#/components/schemas/Time"}
    StoredFinding:
      type: object
      required: [position, finding]
      properties:
        position: {type: integer}
        finding: {$ref: "#/components/schemas/SignedFinding"}
    SignedFinding:
      type: object
      required: [id, rule, level, time_unix_ms, event_ids, event_hashes, tenant_id, session_ids, made_at_unix_ms, signer_key, signature]
      properties:
        id: {type: string}
        rule: {type: string, description: Its title}
        rule_id: {type: string}
        rule_name: {type: string}
        level: {$ref: "#/components/schemas/Level"}
        time_unix_ms: {type: integer}
        group: {type: object, additionalProperties: {type: string}}
        event_ids: {$ref: "#/components/schemas/Texts"}
        event_hashes: {$ref: "#/components/schemas/Texts"}
        tenant_id: {type: string}
        session_ids: {$ref: "#/components/schemas/Texts"}
        made_at_unix_ms: {type: integer}
        signer_key: {type: string}
        signature: {type: string}
    Plan:
      type: object
      required: [id, state, mode, ttl_ms, expires_at, controls, steps]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/PlanState"}
        mode: {$ref: "#/components/schemas/Mode"}
        session: {type: string}
        uid: {type: integer}
        capabilities: {$ref: "#/components/schemas/Texts"}
        finding_id: {type: string}
        rule: {type: string}
        ttl_ms: {type: integer}
        expires_at: {$ref: "#/components/schemas/Time"}
        controls: {type: array, items: {$ref: "#/components/schemas/Control"}}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
    Control:
      type: object
      required: [effect, status]
      properties:
        effect: {$ref: "#/components/schemas/Effect"}
        status: {enum: [not_applied, in_force, delivered, failing, remaining, shared, lifted, moot]}
        detail: {type: string}
    Step:
      type: object
      required: [state, at, controls]
      properties:
        state: {$ref: "#/components/schemas/PlanState"}
        at: {$ref: "#/components/schemas/Time"}
        controls: {type: array, items: {$ref: "#/components/schemas/Control"}}
        operator_uid: {type: integer}
        note: {type: string}
        receipt_id: {type: string}
    Order:
      type: object
      required: [session]
      additionalProperties: false
      properties:
        session: {type: string}
        effects: {type: array, items: {$ref: "#/components/schemas/Effect"}}
        capabilities: {$ref: "#/components/schemas/Texts"}
        ttl_ms: {type: integer}
        mode: {$ref: "#/components/schemas/Mode"}
        note: {type: string}
    Remark:
      type: object
      additionalProperties: false
      properties:
        note: {type: string}
