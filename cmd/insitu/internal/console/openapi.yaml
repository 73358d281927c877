openapi: 3.0.3
info:
  title: insitu
  version: "1"
  description: >-
    The API that `insitu control` and `insitu dev` serve. Times are epoch milliseconds. A mark is an event time:
    nothing before it is still to come. Without a token the API answers only on loopback; with any, every request needs one.
    The token that only reads gets 403 from resend, and from an apply that is no dry run.
security: [{}, {token: []}]
paths:
  /api/v1/status:
    get:
      operationId: getStatus
      summary: What `insitu status --json` prints, with what `--check` finds
      responses:
        "200": {description: The status, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/versions:
    get:
      operationId: listVersions
      summary: Every version, oldest first, as `insitu versions --json` prints them
      responses:
        "200":
          description: The versions
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Version"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/plan:
    get:
      operationId: getPlan
      summary: The live version's plan, as `insitu plan --json` prints one
      responses:
        "200": {description: The plan, content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/rules:
    get:
      operationId: getRules
      summary: What a version was made from
      parameters:
        - {name: version, in: query, description: The live one if it is left out, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The rules
          content:
            application/json:
              schema:
                type: object
                required: [version, queries, network, shards, stores]
                properties:
                  version: {type: integer}
                  base: {description: "The version that it was planned to follow, or 0", type: integer}
                  labels: {$ref: "#/components/schemas/Labels"}
                  queries: {$ref: "#/components/schemas/Files"}
                  network: {description: Null for a full mesh, nullable: true, allOf: [{$ref: "#/components/schemas/File"}]}
                  shards: {type: integer}
                  stores: {description: The tables and named windows, type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/detections:
    get:
      operationId: listDetections
      summary: The newest detections. To get every one, read their topic
      parameters: [{$ref: "#/components/parameters/from"}, {$ref: "#/components/parameters/before"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {$ref: "#/components/responses/Records"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/detections/search:
    get:
      operationId: searchDetections
      summary: Search all detections that are retained. A withdrawal is not listed, but marks its detection
      parameters:
        - {name: rule, in: query, schema: {type: string}}
        - name: where
          in: query
          description: FIELD=VALUE, or =VALUE for any field but @type and @time. The value must match exactly, and all must hold
          schema: {type: array, maxItems: 16, items: {type: string}}
        - {$ref: "#/components/parameters/fromTime"}
        - {$ref: "#/components/parameters/toTime"}
        - {name: before, in: query, description: The next of an earlier answer, schema: {type: string}}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: A page, the last to be published first
          content:
            application/json:
              schema:
                type: object
                required: [records]
                properties:
                  records: {type: array, items: {$ref: "#/components/schemas/Record"}}
                  next: {description: "Set if there may be more, even if this page is not full", type: string}
                  gone: {description: The former control sites that cannot be read, type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/detections/rates:
    get:
      operationId: countDetections
      summary: Count each rule's detections that stand, in up to 120 steps of event time
      parameters: [{$ref: "#/components/parameters/fromTime"}, {$ref: "#/components/parameters/toTime"}]
      responses:
        "200":
          description: The counts. Steps are whole, so the first and the last may reach beyond from and to
          content:
            application/json:
              schema:
                type: object
                required: [from, step, rules, complete]
                properties:
                  from: {description: Where the first step begins, type: integer, format: int64}
                  step: {description: Milliseconds, type: integer, format: int64}
                  complete: {description: "False if the oldest were left out, since too many are not in the index", type: boolean}
                  rules:
                    type: array
                    items:
                      type: object
                      required: [name, counts]
                      properties:
                        name: {type: string}
                        counts: {type: array, items: {type: integer, format: int64}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/why:
    get:
      operationId: explain
      summary: What a detection rests on, or what a rule did with some events
      parameters:
        - {name: id, in: query, description: "A detection's @id; or else give rule and where", schema: {type: string}}
        - {name: rule, in: query, schema: {type: string}}
        - {name: where, in: query, description: "FIELD=VALUE, once or more", schema: {type: array, items: {type: string}}}
        - {name: from, in: query, description: "An event time; by default a day before to", schema: {type: integer, format: int64}}
        - {name: to, in: query, description: "An event time; by default the mark", schema: {type: integer, format: int64}}
      responses:
        "200":
          description: At most 1,000 events, and as many findings
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Explanation"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/sites/{site}/dead-letters:
    get:
      operationId: listDeadLetters
      summary: A site's newest rejected records
      parameters:
        - {name: site, in: path, required: true, schema: {type: string}}
        - {name: contains, in: query, description: "Text in the reason or the record, in either case", schema: {type: string}}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/before"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/Records"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/sites/{site}/resend:
    post:
      operationId: resendDeadLetters
      summary: Send the events in some dead letters again, each once
      parameters:
        - {name: site, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [letters]
              properties:
                letters:
                  type: array
                  minItems: 1
                  maxItems: 100
                  items:
                    type: object
                    additionalProperties: false
                    required: [offset]
                    properties:
                      offset: {description: As the list of dead letters gives it, type: integer, format: int64}
                      record: {description: A mended event to send in the place of the letter's own, type: string}
      responses:
        "200":
          description: What became of each
          content:
            application/json:
              schema:
                type: object
                required: [letters]
                properties:
                  letters:
                    type: array
                    items:
                      type: object
                      required: [offset, sent]
                      properties:
                        offset: {type: integer, format: int64}
                        sent: {type: boolean}
                        reason: {description: Why not, type: string}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/try:
    post:
      operationId: tryRules
      summary: Run some rules and the live ones over the latest events, both with no state, and compare their detections
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [queries]
              properties:
                queries: {$ref: "#/components/schemas/Files"}
                minutes: {description: "Of event time, before the deployment's mark", type: integer, minimum: 1, maximum: 10080, default: 60}
      responses:
        "200":
          description: The differences. Detections are alike if all but their @id is
          content:
            application/json:
              schema:
                type: object
                required: [from, to, events, rules, added, lost, notes]
                properties:
                  from: {type: integer, format: int64}
                  to: {type: integer, format: int64}
                  events: {type: integer, format: int64}
                  added: {description: The first 100 that only these rules give, type: array, items: {type: object}}
                  lost: {description: The first 100 that only the live rules give, type: array, items: {type: object}}
                  notes: {type: array, items: {type: string}}
                  rules:
                    type: array
                    items:
                      type: object
                      required: [name, before, after, added, lost]
                      properties: {name: {type: string}}
                      additionalProperties: {type: integer}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/check:
    post:
      operationId: checkRules
      summary: Compile rules, and change nothing
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [queries]
              properties: {queries: {$ref: "#/components/schemas/Files"}}
      responses:
        "200":
          description: They compile
          content:
            application/json:
              schema:
                type: object
                required: [statements, warnings]
                properties:
                  statements: {type: integer}
                  warnings: {$ref: "#/components/schemas/Problems"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/apply:
    post:
      operationId: apply
      summary: Propose the next version. What is left out stays as it is
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                queries: {$ref: "#/components/schemas/Files"}
                network: {$ref: "#/components/schemas/File"}
                shards: {type: integer, minimum: 1, maximum: 64}
                base:
                  description: >-
                    The version that this change began from, as GET /rules gave it, or 0 if there were no rules. A change that would undo
                    a later version is refused with 409. If it is left out, it is the live version
                  type: integer
                  minimum: 0
                warm: {description: Start changed and added rules with the state that they would have had, type: boolean, default: true}
                prune: {description: Allow rules and sites to be removed, type: boolean}
                dry_run: {description: Only plan it, type: boolean}
      responses:
        "200":
          description: The version's plan. The list of versions shows when it is live
          content:
            application/json:
              schema:
                allOf:
                  - {$ref: "#/components/schemas/Plan"}
                  - type: object
                    required: [changed, removes]
                    properties:
                      changed: {description: False if this version has these rules already, type: boolean}
                      removes: {description: Whether applying it needs prune, type: boolean}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/query:
    post:
      operationId: query
      summary: Run an EPL select on tables and named windows, as of the last commit of the task that keeps them
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [query]
              properties:
                query: {type: string, example: select * from Totals}
                limit: {type: integer, minimum: 1, maximum: 100000, default: 1000}
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                required: [version, task, mark, columns, rows, total]
                properties:
                  version: {type: integer}
                  task: {description: "The task that keeps the state, as SITE/NAME", type: string}
                  mark: {description: The rows are those after all events before this time, type: integer, format: int64}
                  columns: {type: array, items: {type: string}}
                  rows: {type: array, items: {type: object}}
                  total: {description: More than there are rows if the answer was cut, type: integer}
                  behind: {description: "Why the rows are those of an older snapshot, if they are", type: string}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    from:
      name: from
      in: query
      description: Leave out what lies before this offset, which is an earlier answer's next
      schema: {type: integer, format: int64, minimum: 0, default: 0}
    before:
      name: before
      in: query
      description: Leave out what lies at this offset or later, which is an earlier answer's older
      schema: {type: integer, format: int64, minimum: 0}
    fromTime: {name: from, in: query, description: The first event time, schema: {type: integer, format: int64}}
    toTime: {name: to, in: query, description: The event time before which it ends, schema: {type: integer, format: int64}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
  responses:
    Refusal:
      description: >-
        400, a malformed request. 401, no token or a wrong one. 403, another origin, a change by the token that only reads, or no loopback and no token set.
        404, no rules yet, or no such site or version. 409, a removal without prune, a stale base, or no history to try. 413, over 32 MiB. 415, not JSON.
        422, rules or a query that cannot be used. 503, brokers or state that cannot be read now.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string}
              problems: {$ref: "#/components/schemas/Problems"}
    Records:
      description: The newest records of a topic, oldest first
      content:
        application/json:
          schema:
            type: object
            required: [records, next, skipped]
            properties:
              next: {type: integer, format: int64}
              skipped: {description: Whether some may lie between from and the first of these, type: boolean}
              older: {description: "Set if the topic may have more before these, even if this page is not full", type: integer, format: int64}
              records: {type: array, items: {$ref: "#/components/schemas/Record"}}
  schemas:
    Record:
      type: object
      required: [offset, written]
      properties:
        offset: {type: integer, format: int64}
        written: {description: Wall time, type: integer, format: int64}
        value: {description: "The record, unless it is over 64 KiB", type: object}
        excerpt: {description: Otherwise its first 2 KiB, type: string}
        withdrawn: {description: "Set in a detection that a search has found, and that no longer stands", type: boolean}
        resent: {description: "Set in a dead letter that came from a topic, and has been sent again", type: boolean}
    Place:
      description: A part of a query file
      type: object
      required: [file, line, column, text]
      properties:
        file: {type: string}
        line: {type: integer}
        column: {type: integer}
        text: {type: string}
    Explanation:
      type: object
      required: [rule, version, place, events, findings, notes]
      properties:
        rule: {type: string}
        version: {type: integer}
        place: {$ref: "#/components/schemas/Place"}
        detection: {type: object}
        events:
          description: In the order in which the rules saw them
          type: array
          items:
            type: object
            required: [number, site, time, type, record, roles]
            properties:
              number: {type: integer}
              site: {description: Empty for what a timer has derived, type: string}
              time: {type: integer, format: int64}
              type: {type: string}
              record: {type: object}
              derived_by: {description: The rule that made it, type: string}
              roles:
                type: array
                items:
                  type: object
                  required: [rule, text]
                  properties:
                    rule: {type: string}
                    text: {type: string}
                    place: {$ref: "#/components/schemas/Place"}
        findings:
          type: array
          items:
            type: object
            required: [kind, rule, text, events]
            properties:
              kind: {type: string, enum: [threshold, table, wait, match, filter, fired, dead, unknown, early]}
              rule: {type: string}
              time: {type: integer, format: int64}
              text: {type: string}
              place: {$ref: "#/components/schemas/Place"}
              events: {description: Their numbers, type: array, items: {type: integer}}
        notes: {type: array, items: {type: string}}
    Labels:
      description: The first words of each statement that only has a number for a name, and is not published
      type: object
      additionalProperties: {type: string}
    Mark: {type: integer, format: int64, nullable: true}
    Counts: {type: object, nullable: true, additionalProperties: {type: integer, format: int64}}
    File:
      type: object
      additionalProperties: false
      required: [name, text]
      properties:
        name: {description: Its extension chooses the language. It is never opened, type: string, example: rules.epl}
        text: {type: string}
    Files: {type: array, minItems: 1, items: {$ref: "#/components/schemas/File"}}
    Problems:
      type: array
      items:
        type: object
        required: [file, line, column, message]
        properties:
          file: {type: string}
          line: {type: integer, minimum: 1}
          column: {description: In Unicode code points, type: integer, minimum: 1}
          message: {type: string}
    Status:
      type: object
      required: [name, version, control, mark, detections, held_by, sites, links, versions, now, clock, problems]
      properties:
        name: {type: string}
        version: {description: "The live one, or 0", type: integer}
        control: {type: string}
        format: {description: The write format, type: integer}
        mark: {$ref: "#/components/schemas/Mark"}
        detections: {type: integer, format: int64}
        held_by: {description: What time is waiting for, type: string}
        now: {description: The server's wall time, type: integer, format: int64}
        began: {description: "When version 1 was proposed, or 0. It tells a deployment from an earlier one of its name", type: integer, format: int64}
        may_change: {description: False for the token that only reads, type: boolean}
        config_flag: {description: "The -c flag of the server, quoted for a shell", type: string}
        clock: {type: string, enum: [wall, event]}
        problems: {description: What needs a person, type: array, items: {type: string}}
        saving:
          description: Bytes a second over the last minute. It is left out until all sites have reported for some seconds
          type: object
          required: [bytes, controller, controller_measured, watching, central, central_measured]
          properties:
            bytes: {description: Between sites, type: number}
            controller: {description: The part with which the controller reads digests, type: number}
            controller_measured: {description: "If not, that part is the plan's estimate", type: boolean}
            watching: {description: "What the controller takes beyond that, for a person or a cutover; it is not among the bytes", type: number}
            central: {description: What centralising the same events needs at best, type: number}
            central_measured: {description: "If not, the sizes of the events are assumed", type: boolean}
        stopped:
          description: The rules that give no more rows, or none for some of their keys
          type: array
          items:
            type: object
            required: [name, since, cause, tasks]
            properties:
              name: {type: string}
              since: {$ref: "#/components/schemas/Mark"}
              cause: {type: string}
              tasks: {type: array, items: {type: string}}
        versions: {description: Those that run, type: array, items: {$ref: "#/components/schemas/Version"}}
        sites:
          type: array
          items:
            type: object
            required: [name, events, dead_letters, tasks]
            properties:
              name: {type: string}
              problem: {description: Why its reports cannot be read, type: string}
              reads: {description: The newest format that all its processes can read, type: integer}
              events: {$ref: "#/components/schemas/Counts"}
              dead_letters: {type: integer, format: int64}
              late_events: {description: "Those that came after the mark, and count all the same", type: integer, format: int64}
              repeated_records: {description: Those that were dropped because they repeat an id, type: integer, format: int64}
              skipped: {description: Events of types that the live version does not declare, type: integer, format: int64}
              undeclared: {description: Those of the first 20 such types, allOf: [{$ref: "#/components/schemas/Counts"}]}
              tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
              adapters:
                type: array
                items:
                  type: object
                  required: [role, name, state]
                  properties:
                    role: {type: string, enum: [output, consumer, producer]}
                    name: {type: string}
                    state: {type: string, enum: [running, failing]}
                    cause: {description: Why it fails, type: string}
        links:
          type: array
          items:
            type: object
            required: [from, to, bytes]
            properties:
              from: {type: string}
              to: {type: string}
              bytes: {description: Since the reading process started, type: integer, format: int64}
    Task:
      type: object
      required: [name, version, state, mark, drained, counts, commits, lag, state_size, waiting]
      properties:
        name: {type: string}
        version: {description: 0 for the sequencer, type: integer}
        state: {type: string, enum: [absent, starting, running, stopped, released, silent]}
        mark: {$ref: "#/components/schemas/Mark"}
        drained: {$ref: "#/components/schemas/Mark"}
        commits: {type: integer, format: int64}
        lag: {description: Offsets not yet fetched, type: integer, format: int64}
        state_size: {type: integer, format: int64}
        waiting: {description: "Its slowest input, or its fault", type: string}
        lateness: {description: "Of a sequencer, in milliseconds", type: integer, format: int64}
        reach: {description: "How many milliseconds a sequencer's last batch of late events reached back", type: integer, format: int64}
        too_old_at: {description: "When a sequencer last refused an event as too old", type: integer, format: int64}
        wants: {description: "A mark that it has asked other sites for, and lacks", type: integer, format: int64}
        loss: {description: "Set while a stopped task waits for insitu resume --accept-loss", type: integer, format: int64}
        counts:
          type: object
          properties: {types: {$ref: "#/components/schemas/Counts"}, undeclared: {$ref: "#/components/schemas/Counts"}}
          additionalProperties: {type: integer, format: int64}
    Version:
      type: object
      required: [version, state, proposed, cutover, retired, reason, note]
      properties:
        version: {type: integer}
        state: {type: string, enum: [starting, holding, live, draining, retired, aborted]}
        proposed: {description: Wall time, type: integer, format: int64}
        cutover: {$ref: "#/components/schemas/Mark"}
        retired: {$ref: "#/components/schemas/Mark"}
        reason: {description: Why it was made, type: string}
        note: {description: "Why it was aborted, or what its start or its drain waits for", type: string}
        losses: {description: The sites that it dropped, type: array, items: {type: object}}
        fates: {$ref: "#/components/schemas/Fates"}
        statements: {$ref: "#/components/schemas/Statements"}
    Fates:
      description: What becomes of each statement's state
      type: array
      items:
        type: object
        required: [name, fate, reason]
        properties:
          name: {type: string}
          fate: {type: string, enum: [kept, warmed, reset, added, removed]}
          reason: {type: string}
    Strategy: {type: string, enum: [local, push, pull, monitor, home, combine, replicate, central]}
    Statements:
      type: array
      items:
        type: object
        required: [name, strategy, coordinator, bytes, cost, latency, reason, alternatives]
        properties:
          name: {type: string}
          strategy: {$ref: "#/components/schemas/Strategy"}
          coordinator: {description: Null if it runs wherever its events arise, type: string, nullable: true}
          bytes: {description: Estimated for a second, type: number}
          cost: {type: number}
          latency: {description: Milliseconds, type: integer}
          reason: {type: string}
          alternatives:
            type: array
            items: {type: object, properties: {strategy: {$ref: "#/components/schemas/Strategy"}, reason: {type: string}}}
    Plan:
      type: object
      required: [version, reason, fates, control, shards, estimate, statements, links]
      properties:
        version: {type: integer}
        reason: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
        fates: {$ref: "#/components/schemas/Fates"}
        control: {type: string}
        shards: {type: integer}
        statements: {$ref: "#/components/schemas/Statements"}
        estimate:
          type: object
          required: [bytes, detections, statuses, central, sampled]
          properties:
            bytes: {description: Between sites in a second, type: number}
            detections: {description: The part for detections, type: number}
            statuses: {description: The part for statuses, type: number}
            central: {description: What centralising needs at best, type: number}
            sampled: {description: The events that it was measured on, type: integer}
        links:
          type: array
          items:
            type: object
            required: [from, to, stage, cargo, statements, fields]
            properties:
              from: {type: string}
              to: {type: string}
              stage: {type: integer}
              cargo: {type: string, enum: [events, reports, requests, replies, claims, referrals, dispatches, detections]}
              statements: {type: array, items: {type: string}}
              fields: {description: By event type, type: object, additionalProperties: {type: array, items: {type: string}}}
