openapi: 3.1.0
info:
  title: flask-sse-notifications
  version: 0.3.0
  description: |
    The routes that the extension adds to a Flask application. `/notifications` is the default
    of `NOTIFICATIONS_URL_PREFIX`.

    - The user is whoever the application's own login says. Signed out is `401`, never a redirect.
    - An empty query parameter counts as absent.
    - Ids that are unknown, or another user's, are ignored.
    - A signed-in user's writes take only `application/json`, which is their defence against CSRF.
    - Clients ignore fields and events that they don't know.
security:
  - login: []

paths:
  /notifications/subscribe:
    get:
      operationId: subscribe
      summary: Stream the user's notifications
      description: |
        Server-Sent Events. A stream starts with, in this order: `connect`, a `resync` if one is due,
        the replay, a `position` if one is due, and `ready` if asked for. Live events follow.

        The cursor is `Last-Event-ID`, or else `last_event_id`. It is the last `id` that the client
        was sent, kept as an opaque string.

        | The cursor | The server |
        |---|---|
        | missing, or anything but `start` or 1 to 18 ASCII digits above 0 | takes it for a first connection: no replay, then `position`. Never a 400. |
        | up to 100 items behind | replays them, oldest first, without the cursor's own item |
        | 101 or more behind | replays none, and sends `resync` with the reason `gap`, then `position` |
        | `start` | counts from the beginning, by the same two rules |
        | not an item of this user | sends `resync` with the reason `unknown-position`, goes by the same two rules, then sends `position` |

        The limit of 100 is `NOTIFICATIONS_REPLAY_LIMIT`. Reads, removals and `silent-sync` events
        are never replayed. No notification is sent twice on one connection, but clients still
        deduplicate by id.

        The server ends a stream within `NOTIFICATIONS_STREAM_SECONDS`, and the client reconnects
        after `retry` milliseconds. A worker that can't hold the stream sends the same start with a
        slower `retry` and `"live": false`, and closes.
        With the database down it sends only a `retry`. Both are `200`,
        since `EventSource` gives up for good on any other status.
      parameters:
        - name: Last-Event-ID
          in: header
          description: The cursor. `EventSource` sends it by itself when it reconnects.
          schema: {type: string}
          example: "38"
        - name: last_event_id
          in: query
          description: The cursor, for a client that can't set headers. The header wins.
          schema: {type: string}
          example: start
        - name: ready
          in: query
          description: Asks for a `ready` event between the replay and live events.
          schema: {$ref: "#/components/schemas/Flag"}
        - $ref: "#/components/parameters/Language"
        - $ref: "#/components/parameters/Account"
      responses:
        "200":
          description: The stream, in UTF-8. The schema is that of each event.
          headers:
            X-Accel-Buffering:
              required: true
              schema: {const: "no"}
          content:
            text/event-stream:
              schema: {$ref: "#/components/schemas/Event"}
              example: |+
                retry: 1400
                event: connect
                data: {"unread":3}

                id: 41
                event: notification
                data: {"id":41,"type":"info","title":"Your order shipped","body":null,"url":"/orders/7","data":{},"created_at":"2026-12-25T09:30:00.123Z","read_at":null,"subject":null,"group_id":null,"count":1,"actor_count":0,"actors":[],"acted":null,"archived_at":null,"snoozed_until":null,"actions":[]}

                event: heartbeat
                data: {}

        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}

  /notifications/items:
    get:
      operationId: items
      summary: List the user's notifications, newest first
      parameters:
        - name: limit
          in: query
          allowEmptyValue: true
          description: More than 100 is taken as 100.
          schema: {type: integer, minimum: 1, maximum: 9223372036854775807, default: 20}
        - name: before
          in: query
          allowEmptyValue: true
          description: Only items below this id. Pass the last page's `next_before`.
          schema: {type: integer, minimum: 0, maximum: 9223372036854775807}
        - name: type
          in: query
          description: Only items of this type.
          schema: {type: string, maxLength: 64, pattern: '^[^\x00]*$'}
        - name: subject
          in: query
          allowEmptyValue: true
          description: Only items of this subject, or of one below it.
          schema: {$ref: "#/components/schemas/Subject"}
        - $ref: "#/components/parameters/Subjects"
        - name: unread_only
          in: query
          schema: {$ref: "#/components/schemas/Flag"}
        - name: archived
          in: query
          description: The archive, with what is snoozed, in place of the inbox.
          schema: {$ref: "#/components/schemas/Flag"}
        - name: urgent
          in: query
          description: Only items of the types that are declared urgent.
          schema: {$ref: "#/components/schemas/Flag"}
        - $ref: "#/components/parameters/Language"
        - $ref: "#/components/parameters/Account"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/items/act:
    post:
      operationId: act
      summary: Press one of an item's buttons
      description: The item becomes read, with `acted` set, in one commit with the handler's changes.
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, action]
              properties:
                id: {$ref: "#/components/schemas/Id"}
                action: {$ref: "#/components/schemas/Name"}
            example: {id: 41, action: accept}
      responses:
        "200":
          description: It is done.
          content:
            application/json:
              schema:
                type: object
                required: [unread, url]
                properties:
                  unread: {$ref: "#/components/schemas/Unread"}
                  url: {type: [string, "null"], description: Where the handler sends the user.}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404":
          description: "`not-found`: the user has no such item, or it has no such action."
          content: &error
            application/json:
              schema: {$ref: "#/components/schemas/Error"}
        "409":
          description: "`already-acted`: an earlier press has committed."
          content: *error
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default:
          description: |
            `refused`: the handler called `abort()`, and `message` is for the user, or empty if it gave
            none. The status is the handler's, which may also be one of those above, except that 401
            becomes 403.
          content: *error

  /notifications/badge:
    get:
      operationId: badge
      summary: Count the user's unread notifications
      parameters:
        - $ref: "#/components/parameters/Subjects"
        - $ref: "#/components/parameters/Account"
      responses:
        "200": {$ref: "#/components/responses/Badge"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/items/counts:
    get:
      operationId: counts
      summary: Count the unread notifications of several workspaces
      parameters:
        - name: of
          in: query
          required: true
          description: JSON of up to 50 lists, each as `subjects` takes it.
          schema: {type: string}
          example: '[["team:3", null], ["team:4"]]'
        - name: up_to
          in: query
          allowEmptyValue: true
          description: Count only up to this id, and add for yourself what the stream brings after it.
          schema: {type: integer, minimum: 0, maximum: 9223372036854775807}
        - $ref: "#/components/parameters/Account"
      responses:
        "200":
          description: In the order asked.
          content:
            application/json:
              schema:
                type: object
                required: [counts]
                properties:
                  counts: {type: array, items: {$ref: "#/components/schemas/Unread"}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/read:
    post:
      operationId: read
      summary: Mark notifications as read
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - type: object
                  required: [ids]
                  properties:
                    ids: {$ref: "#/components/schemas/Ids"}
                    up_to: {type: "null"}
                - type: object
                  description: All up to an id, and that id too. A `type` or `subjects` narrows it.
                  required: [up_to]
                  properties:
                    up_to: {$ref: "#/components/schemas/Id"}
                    ids: {type: "null"}
                    type: {$ref: "#/components/schemas/OptionalName"}
                    subjects: {$ref: "#/components/schemas/Subjects"}
            examples:
              some: {value: {ids: [41, "42"]}}
              all: {value: {up_to: 42}}
      responses: &write-responses
        "200": {$ref: "#/components/responses/Badge"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/unread:
    post:
      operationId: unread
      summary: Mark notifications as unread
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody: {$ref: "#/components/requestBodies/Ids"}
      responses: *write-responses

  /notifications/remove:
    post:
      operationId: remove
      summary: Delete notifications, from the inbox or the archive
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody: {$ref: "#/components/requestBodies/Ids"}
      responses: *write-responses

  /notifications/items/archive:
    post:
      operationId: archive
      summary: Put notifications away
      description: They become read. One that is snoozed stays archived, and no longer returns.
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody: {$ref: "#/components/requestBodies/Ids"}
      responses: *write-responses

  /notifications/items/unarchive:
    post:
      operationId: unarchive
      summary: Put archived or snoozed notifications back in their old places
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ids]
              properties:
                ids: {$ref: "#/components/schemas/Ids"}
                undo:
                  type: boolean
                  default: false
                  description: One that was unread when it was put away is so again.
            example: {ids: [41], undo: true}
      responses: *write-responses

  /notifications/items/snooze:
    post:
      operationId: snooze
      summary: Archive notifications until a time, at which each returns unread with a new id
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ids, until]
              properties:
                ids: {$ref: "#/components/schemas/Ids"}
                until: {type: string, format: date-time, description: A past time means now.}
            example: {ids: [41], until: "2030-01-31T08:00:00Z"}
      responses:
        <<: *write-responses
        "404":
          description: "`not-found`: nothing runs this application's schedule."
          content: *error

  /notifications/me/preferences:
    get:
      operationId: preferences
      summary: Get the user's switches and newest mutes
      parameters:
        - $ref: "#/components/parameters/Named"
        - $ref: "#/components/parameters/Language"
        - $ref: "#/components/parameters/Account"
      responses:
        "200":
          description: Labels are in the user's language.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Preferences"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: set_preference
      summary: Set one switch
      description: |
        An undeclared type, a channel that it doesn't list, and turning off the inbox of a required
        type are each a `400`.
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [type, channel, enabled]
              properties:
                type:
                  $ref: "#/components/schemas/OptionalName"
                  description: Null is the channel's main switch.
                channel: {$ref: "#/components/schemas/Name"}
                enabled: {type: boolean}
            example: {type: reply, channel: inbox, enabled: false}
      responses: &choice-responses
        <<: *write-responses
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/me/mutes:
    get:
      operationId: mutes
      summary: Get a page of the user's mutes
      description: A `before` that no page has given is a `400`.
      parameters:
        - $ref: "#/components/parameters/Account"
        - $ref: "#/components/parameters/Language"
        - $ref: "#/components/parameters/Named"
        - name: before
          in: query
          description: The `next_before` of the last page, or of the preferences.
          schema: {type: string}
      responses:
        "200":
          description: Up to 100.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Mutes"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/me/mutes/covering:
    get:
      operationId: covering_mutes
      summary: Find out which of some items are muted
      parameters:
        - $ref: "#/components/parameters/Account"
        - name: ids
          in: query
          required: true
          description: Up to 100 ids of items, with commas between them.
          schema: {type: string, pattern: "^[0-9]{1,18}(,[0-9]{1,18}){0,99}$"}
      responses:
        "200":
          description: The muted `subjects` that cover any of them, and the `watched`. The nearest decides.
          content:
            application/json:
              schema:
                type: object
                required: [subjects, watched]
                properties:
                  subjects: {type: array, items: {type: string}}
                  watched: {type: array, items: {type: string}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/me/mute:
    post:
      operationId: mute
      summary: Mute a subject, and all below it
      description: A user has at most 10,000 mutes. One more is a `400`.
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [subject]
              properties:
                subject: {$ref: "#/components/schemas/Subject"}
                label:
                  type: [string, "null"]
                  maxLength: 500
                  pattern: '^[^\x00]*$'
                  description: What the list of mutes shows.
            example: {subject: "topic:7", label: Release plans}
      responses: *choice-responses

  /notifications/me/unmute:
    post:
      operationId: unmute
      summary: Take back the mute of exactly this subject
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody: &a-subject
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [subject]
              properties:
                subject: {$ref: "#/components/schemas/Subject"}
      responses: *choice-responses

  /notifications/me/watches:
    get:
      operationId: watches
      summary: Get a page of the user's watches, named by the subject loader
      parameters:
        - name: before
          in: query
          description: The `next_before` of the last page. Any other is a `400`.
          schema: {type: string}
        - $ref: "#/components/parameters/Language"
        - $ref: "#/components/parameters/Account"
      responses:
        "200":
          description: Up to 100, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [watched, next_before]
                properties:
                  watched: {type: array, items: {$ref: "#/components/schemas/Rule"}}
                  next_before: {type: [string, "null"]}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/me/subjects:
    get:
      operationId: subjects
      summary: Find out whether the user watches or has muted some subjects
      parameters:
        - name: subjects
          in: query
          required: true
          description: JSON of a list of up to 50.
          schema: {type: string}
          example: '["project:3/topic:7"]'
        - $ref: "#/components/parameters/Language"
        - $ref: "#/components/parameters/Account"
      responses:
        "200":
          description: In the order asked.
          content:
            application/json:
              schema:
                type: object
                required: [subjects]
                properties:
                  subjects:
                    type: array
                    items:
                      type: object
                      required: [subject, watched, muted, inherited]
                      properties:
                        subject: {type: string}
                        watched: {type: boolean, description: Exactly this subject.}
                        muted: {type: boolean, description: The same. It beats a watch.}
                        inherited:
                          description: The nearest rule above it, with `muted` to say which kind.
                          anyOf: [{$ref: "#/components/schemas/Rule"}, {type: "null"}]
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/me/watch:
    post:
      operationId: watch
      summary: Watch a subject, and all below it
      description: A user has at most 10,000 watches. One more is a `400`.
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [subject]
              properties:
                subject: {$ref: "#/components/schemas/Subject"}
                unmute: {type: boolean, default: false, description: Also end its own mute.}
      responses:
        <<: *choice-responses
        "404":
          description: "`not-found`: the subject loader does not return it for this user."
          content: *error

  /notifications/me/unwatch:
    post:
      operationId: unwatch
      summary: Take back the watch of exactly this subject
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody: *a-subject
      responses: *choice-responses

  /notifications/me/timing:
    get:
      operationId: timing
      summary: Get the user's timing of email, and their quiet hours
      parameters:
        - $ref: "#/components/parameters/Language"
        - $ref: "#/components/parameters/Account"
      responses:
        "200":
          description: A setting whose `timezone` is null goes by the outer one, or else by UTC.
          content:
            application/json:
              schema:
                type: object
                required: [channels, quiet_hours, timezone]
                properties:
                  channels:
                    type: array
                    items:
                      type: object
                      required: [name, label, every, at, weekday, timezone, next]
                      properties:
                        name: {type: string}
                        label: {type: string}
                        every: &every {enum: [day, week, null]}
                        at: &clock {type: string, examples: ["08:30"]}
                        weekday: {type: integer, minimum: 0, maximum: 6, description: 0 is Monday.}
                        timezone: &zone {type: [string, "null"], examples: [Europe/Berlin]}
                        next:
                          type: [string, "null"]
                          format: date-time
                          description: When the next could come. Null if it is all turned off.
                  quiet_hours:
                    type: [object, "null"]
                    required: [start, end, timezone]
                    properties: {start: *clock, end: *clock, timezone: *zone}
                  timezone: *zone
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": &no-channel
          description: "`not-found`: the application has no channel, or none for this tenant."
          content: *error
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: set_timing
      summary: Have a channel send daily, weekly, or by its own delay
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [channel, every]
              properties:
                channel: {$ref: "#/components/schemas/Name"}
                every: *every
                at: *clock
                weekday: {type: [integer, string], description: From 0 for Monday to 6.}
                timezone: *zone
            example: {channel: email, every: week, at: "08:30", weekday: 4}
      responses: &timing-responses
        <<: *choice-responses
        "404": *no-channel

  /notifications/me/quiet-hours:
    post:
      operationId: set_quiet_hours
      summary: Set the user's quiet hours, or with two nulls end them
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [start, end]
              properties:
                start: {type: [string, "null"]}
                end: {type: [string, "null"]}
                timezone: *zone
            example: {start: "22:00", end: "07:00", timezone: Europe/Berlin}
      responses: *timing-responses

  /notifications/me/devices:
    post:
      operationId: add_device
      summary: Turn push on for this browser, or keep it up
      description: |
        The subscription becomes this user's, whoever had it before. A 21st replaces their longest
        unused. An endpoint outside the allowed push services, or a key that is no point of P-256,
        is a `400`. The answer sets a cookie, by which a sign-out ends push to this browser.
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: The JSON of a `PushSubscription`.
              required: [endpoint, keys]
              properties:
                endpoint: {$ref: "#/components/schemas/Endpoint"}
                keys:
                  type: object
                  required: [p256dh, auth]
                  properties:
                    p256dh: {type: string, description: 65 bytes in base64.}
                    auth: {type: string, description: 16 bytes in base64.}
                renews:
                  type: boolean
                  description: Only keep up what this user has turned on in this browser.
                old_endpoint:
                  anyOf: [{$ref: "#/components/schemas/Endpoint"}, {type: "null"}]
                  description: The subscription that this one replaces.
      responses:
        <<: &push-responses
          <<: *choice-responses
          "404":
            description: "`not-found`: there is no `WebPush` channel, or none for this tenant."
            content: *error
        "200":
          description: With `expired`, get a new subscription and post that.
          content:
            application/json:
              schema:
                type: object
                required: [unread, push]
                properties:
                  unread: {$ref: "#/components/schemas/Unread"}
                  push: {enum: ["on", "off", expired]}

  /notifications/me/devices/remove:
    post:
      operationId: remove_device
      summary: Turn push off for one of the user's browsers
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [endpoint]
              properties:
                endpoint: {$ref: "#/components/schemas/Endpoint"}
      responses: *push-responses

  /notifications/me/seen:
    post:
      operationId: seen
      summary: Say what a visible tab has shown, so that it is not pushed
      description: It marks nothing as read, and other channels still send it.
      parameters:
        - $ref: "#/components/parameters/Account"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [up_to]
              properties:
                up_to: {$ref: "#/components/schemas/Id"}
                subjects: {$ref: "#/components/schemas/Subjects"}
      responses: *push-responses

  /notifications/email/unsubscribe/{token}:
    get:
      operationId: ask_to_unsubscribe
      summary: Ask whether to stop the emails
      description: It changes nothing, as mail scanners follow links.
      security: []
      parameters: &token
        - name: token
          in: path
          required: true
          description: From an email. It signs the purpose and the user.
          schema: {type: string}
      responses: &unsubscribe-responses
        "200":
          description: A page, in the language of the email.
          content:
            text/html: {}
        "404":
          description: The token is not valid, or the application has no channel.
          content:
            <<: *error
            text/html: {}
    post:
      operationId: unsubscribe
      summary: Turn off the user's main switch for email
      description: For the page's form, and for the one-click POST of RFC 8058. The body is ignored.
      security: []
      parameters: *token
      responses:
        <<: *unsubscribe-responses
        "503": {$ref: "#/components/responses/Unavailable"}

  /notifications/static/{version}/{filename}:
    get:
      operationId: static
      summary: Get a file of the bell
      description: Build the address with `url_for("sse_notifications.static", filename=...)`.
      security: []
      parameters:
        - name: version
          in: path
          required: true
          description: Changes with the files. Only the current version may be cached.
          schema: {type: string}
        - name: filename
          in: path
          required: true
          description: One of the bell's files. Only `bell.js`, `connection.js` and `bell.css` are public.
          schema: {type: string, pattern: '^[a-z-]+\.(js|css)$'}
          example: bell.js
      responses:
        "200":
          description: The file.
          content:
            text/javascript: {}
            text/css: {}
        "404":
          description: There is no such file.

  /notifications/metrics:
    get:
      operationId: metrics
      summary: Scrape the metrics
      description: Exists only when `NOTIFICATIONS_METRICS_TOKEN` is set.
      security:
        - metricsToken: []
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain: {}
        "401":
          description: "`unauthorized`: the token is missing or wrong."
          content: *error
        "503":
          description: "`unavailable`: the numbers would leave out some workers."
          content: *error

  /notifications/subscribe/probe:
    get:
      operationId: probe
      summary: Let doctor test the worker and its proxies
      description: |
        A stream of a few seconds that carries no user's data. A worker serves one at a time.
        Its events are private to `flask notifications doctor`, and may change.
      security: []
      responses:
        "200":
          description: The stream.
          content:
            text/event-stream: {}

components:
  securitySchemes:
    login:
      type: apiKey
      in: cookie
      name: session
      description: Flask's session cookie, or whatever else the application's user loader reads.
    metricsToken:
      type: http
      scheme: bearer
      description: The value of `NOTIFICATIONS_METRICS_TOKEN`.

  parameters:
    Account:
      name: account
      in: query
      description: |
        The `account` that `notification_options()` gave the page. If another user is signed in by
        now, the answer is `401`, so a stale tab can't show or change that user's inbox.
      schema: {type: string}
    Language:
      name: language
      in: query
      description: |
        The `language` that `notification_options()` gave the page. Text then comes in that page's
        language, and not in the request's. Any other value is ignored.
      schema: {type: string}
    Named:
      name: named
      in: query
      description: Have the subject loader give each mute its label and its link.
      schema: {$ref: "#/components/schemas/Flag"}
    Subjects:
      name: subjects
      in: query
      description: |
        JSON of a list of up to 10 subjects, in which `null` stands for having none. Only the items
        that they cover are listed and counted.
      schema: {type: string}
      example: '["team:3", null]'

  requestBodies:
    Ids:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [ids]
            properties:
              ids: {$ref: "#/components/schemas/Ids"}
          example: {ids: [41, "42"]}

  responses:
    Badge:
      description: The unread count, after any change.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Badge"}
    Invalid:
      description: "`invalid`: a parameter or the body is wrong, and `message` says how."
      content: *error
    Unauthorized:
      description: "`unauthorized`: nobody is signed in, or not the user that `account` names."
      content: *error
    TooLarge:
      description: "`too-large`: the body is over 64 KiB."
      content: *error
    UnsupportedMediaType:
      description: "`unsupported-media-type`: the body is not `application/json`."
      content: *error
    Unavailable:
      description: "`unavailable`: the database can't be reached. Try again."
      content: *error

  schemas:
    Flag:
      type: string
      description: "`true`, `false`, `1` or `0`, in any case."
      pattern: "^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|1|0|)$"
    Id:
      description: A number, or a string of digits, below 2^63.
      anyOf:
        - {type: integer, minimum: 0, maximum: 9223372036854775807}
        - {type: string, pattern: "^[0-9]{1,18}$"}
    Ids:
      type: array
      maxItems: 1000
      items: {$ref: "#/components/schemas/Id"}
    Name: {type: string, minLength: 1, maxLength: 64, pattern: '^[^\x00]*$'}
    Endpoint: {type: string, minLength: 1, maxLength: 2048, pattern: '^[^\x00]*$'}
    OptionalName:
      anyOf: [{$ref: "#/components/schemas/Name"}, {type: "null"}]
    Subject:
      type: string
      description: A path of up to 8 parts. `topic:7` covers `topic:7/post:12`, but not `topic:70`.
      minLength: 1
      maxLength: 255
      pattern: '^[^/\x00]+(/[^/\x00]+){0,7}$'
    Subjects:
      type: [array, "null"]
      description: Only what these cover. A null among them stands for the items with no subject.
      maxItems: 10
      items:
        anyOf: [{$ref: "#/components/schemas/Subject"}, {type: "null"}]
    Rule:
      type: object
      description: A mute or a watch. It has a `url` only if the subject loader has named it.
      required: [subject, label]
      properties:
        subject: {type: string}
        label: {type: [string, "null"]}
        url: {type: [string, "null"]}
    Unread:
      type: integer
      minimum: 0
      maximum: 1000
      description: Exact up to 1,000, and 1,000 beyond.
    Badge:
      type: object
      required: [unread]
      properties:
        unread: {$ref: "#/components/schemas/Unread"}
    Item:
      type: object
      description: The same in the live stream, the replay and the list, but for `quiet`.
      required: [id, type, title, body, url, data, created_at, read_at,
                 subject, group_id, count, actor_count, actors, actions, acted,
                 archived_at, snoozed_until]
      properties:
        id: {type: integer, minimum: 1}
        type: {type: string, minLength: 1, maxLength: 64}
        title: {type: string, minLength: 1, maxLength: 500}
        body: {type: [string, "null"], maxLength: 10000}
        url: {type: [string, "null"], maxLength: 2048, description: Relative or http(s).}
        data: {type: object}
        created_at: {type: string, format: date-time}
        read_at: {type: [string, "null"], format: date-time}
        subject: {type: [string, "null"], maxLength: 255}
        group_id:
          type: [string, "null"]
          description: An item replaces the earlier one that has its `group_id`.
        count: {type: integer, minimum: 1, description: The calls that it stands for.}
        actor_count: {type: integer, minimum: 0, description: The distinct actors of those calls.}
        actors:
          type: array
          maxItems: 3
          description: The latest, newest first.
          items:
            type: object
            required: [id, name, avatar]
            properties:
              id: {type: string}
              name: {type: string, maxLength: 255}
              avatar: {type: [string, "null"], description: Relative or http(s).}
        actions:
          type: array
          maxItems: 3
          description: The buttons of its type. They stay listed once one is pressed.
          items:
            type: object
            required: [name, label]
            properties:
              name: {type: string}
              label: {type: string}
        acted: {type: [string, "null"], description: The name of the action that was taken.}
        archived_at: {type: [string, "null"], format: date-time}
        snoozed_until: {type: [string, "null"], format: date-time}
        announcement: {const: true, description: "It is in every inbox, and can't be snoozed."}
        quiet:
          const: true
          description: Only on a stream. The item is history or was put back, so show no toast.
    Preferences:
      type: object
      required: [types, channels, muted, next_before]
      properties:
        types:
          type: array
          items:
            type: object
            required: [name, label, required, channels]
            properties:
              name: {type: string}
              label: {type: string}
              required: {type: boolean}
              channels:
                type: object
                description: Each switch as it is set, even if another overrules it.
                additionalProperties: {type: boolean}
        channels:
          type: array
          description: The main switches. `inbox` is first.
          items:
            type: object
            required: [name, label, enabled]
            properties:
              name: {type: string}
              label: {type: string}
              enabled: {type: boolean}
        muted: &muted
          type: array
          maxItems: 100
          description: Newest first.
          items: {$ref: "#/components/schemas/Rule"}
        next_before: &next-mutes
          type: [string, "null"]
          description: If there are older mutes, the `before` of their page.
    Mutes:
      type: object
      required: [muted, next_before]
      properties:
        muted: *muted
        next_before: *next-mutes
    Page:
      type: object
      required: [items, unread, next_before]
      properties:
        items:
          type: array
          maxItems: 100
          items: {$ref: "#/components/schemas/Item"}
        unread: {$ref: "#/components/schemas/Unread"}
        next_before: {type: [integer, "null"], description: Null on the last page.}
    Error:
      type: object
      required: [error, message]
      properties:
        error:
          enum: [invalid, unauthorized, not-found, method-not-allowed, too-large,
                 unsupported-media-type, unavailable, already-acted, refused]
        message: {type: string}

    Event:
      description: One event's fields. `data` is one line of JSON.
      oneOf:
        - title: connect
          description: Comes first. A list that was loaded before it is stale.
          type: object
          required: [event, data]
          properties:
            event: {const: connect}
            data:
              type: string
              contentMediaType: application/json
              contentSchema:
                type: object
                required: [unread]
                properties:
                  unread: {$ref: "#/components/schemas/Unread"}
                  live: {const: false, description: "Only if the client is polling."}
        - title: notification
          description: Replayed or live. Its `id` is the item's.
          type: object
          required: [event, data, id]
          properties:
            event: {const: notification}
            id: {type: string}
            data:
              type: string
              contentMediaType: application/json
              contentSchema: {$ref: "#/components/schemas/Item"}
        - title: resync
          description: Forget the ids seen, and reload the list and the badge.
          type: object
          required: [event, data]
          properties:
            event: {const: resync}
            data:
              type: string
              contentMediaType: application/json
              contentSchema:
                type: object
                required: [reason, unread]
                properties:
                  reason: {enum: [gap, unknown-position]}
                  unread: {$ref: "#/components/schemas/Unread"}
        - title: position
          description: Gives a cursor, which is the user's newest id, or `start` for an empty inbox.
          type: object
          required: [event, data, id]
          properties:
            event: {const: position}
            id: {type: string}
            data: {const: "{}"}
        - title: silent-sync
          description: The inbox changed on some device, or the application called `silent_sync()`.
          type: object
          required: [event, data]
          properties:
            event: {const: silent-sync}
            data:
              type: string
              contentMediaType: application/json
              contentSchema:
                oneOf:
                  - type: object
                    required: [type, unread]
                    properties:
                      type: {const: inbox}
                      unread: {$ref: "#/components/schemas/Unread"}
                  - type: object
                    required: [type, data]
                    properties:
                      type: {type: string, not: {const: inbox}}
                      data: {type: object}
        - title: heartbeat
          description: Sent after `NOTIFICATIONS_HEARTBEAT_SECONDS` of silence.
          type: object
          required: [event, data]
          properties:
            event: {const: heartbeat}
            data: {const: "{}"}
        - title: ready
          description: Comes before the live events, if `ready=true` asked for it.
          type: object
          required: [event, data]
          properties:
            event: {const: ready}
            data: {const: "{}"}
