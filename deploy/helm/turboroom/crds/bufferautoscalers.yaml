# Helm installs this once, and never upgrades or removes it. To upgrade it: kubectl apply -f FILE.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bufferautoscalers.turboroom.dev
  labels:
    app.kubernetes.io/name: turboroom
spec:
  group: turboroom.dev
  scope: Namespaced
  names:
    kind: BufferAutoscaler
    listKind: BufferAutoscalerList
    plural: bufferautoscalers
    singular: bufferautoscaler
    shortNames: [bas]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Now, type: integer, jsonPath: .status.now.active}
        - {name: Recommended, type: integer, jsonPath: .status.recommended.active}
        - {name: Late, type: string, jsonPath: .status.observed.latePercent}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Sizes a capacity buffer from the arrivals of pods in its namespace.
          type: object
          required: [spec]
          properties:
            apiVersion: {description: The group and version of this object., type: string}
            kind: {description: The kind of this object., type: string}
            metadata: {type: object}
            spec:
              description: Which pods count, which objects hold the buffers, and how they are sized.
              type: object
              required: [selector, activeRef, maxActive]
              x-kubernetes-validations:
                - rule: has(self.targets) != has(self.policy)
                  message: give exactly one of targets and policy
                # Two versions of one group serve the same object.
                - rule: >-
                    !has(self.standbyRef) ||
                    self.standbyRef.name != self.activeRef.name ||
                    self.standbyRef.kind != self.activeRef.kind ||
                    self.standbyRef.apiVersion.split('/')[0] != self.activeRef.apiVersion.split('/')[0]
                  message: standbyRef must name another object than activeRef
                - rule: "!has(self.maxStandby) || has(self.standbyRef)"
                  message: maxStandby needs a standbyRef
                - rule: >-
                    has(self.standbyRef) || !has(self.policy) || !(
                    has(self.policy.base) && has(self.policy.base.standby) && self.policy.base.standby > 0 ||
                    has(self.policy.follow) && has(self.policy.follow.standbyCover) &&
                    self.policy.follow.standbyCover.matches('[1-9]') ||
                    has(self.policy.periods) && self.policy.periods.exists(p,
                    has(p.buffers) && has(p.buffers.standby) && p.buffers.standby > 0))
                  message: a policy with standby pods needs a standbyRef
                - rule: "!has(self.timeZone) || has(self.targets)"
                  message: timeZone is used only with targets; a policy has its own, policy.timeZone
                - rule: "!has(self.pricePerPodHour) || has(self.targets)"
                  message: pricePerPodHour is used only with targets
                - rule: "!has(self.dedicatedNodes) || has(self.targets)"
                  message: dedicatedNodes is used only with targets
                - rule: "!has(self.cluster) || has(self.targets)"
                  message: cluster is used only with targets
              properties:
                selector:
                  description: >-
                    The pods whose arrivals count, in this namespace. {} selects all of them. A pod counts when
                    it is created, even if it is never scheduled. Balloon pods and dry runs never count.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      description: A pod must have each of these labels, with this value.
                      type: object
                      maxProperties: 64
                      x-kubernetes-validations:
                        - rule: >-
                            self.all(key, key.matches(
                            '^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          message: each key must be a label's name, such as app or example.com/team
                      additionalProperties: &labelValue
                        type: string
                        maxLength: 63
                        pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                    matchExpressions:
                      description: A pod must meet each of these requirements.
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and Exists and DoesNotExist take none
                        properties:
                          key:
                            description: The label's name.
                            type: string
                            maxLength: 317
                            pattern: '^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                          operator:
                            description: How the label relates to the values.
                            type: string
                            enum: [In, NotIn, Exists, DoesNotExist]
                          values:
                            description: At least one for In and NotIn, and none for the other operators.
                            type: array
                            maxItems: 256
                            items: *labelValue
                activeRef:
                  description: >-
                    The object in this namespace that holds the active buffer: a CapacityBuffer, or anything with
                    a scale subresource, such as a Deployment of balloon pods.
                  type: object
                  required: [apiVersion, kind, name]
                  # These become part of a URL.
                  properties: &reference
                    apiVersion:
                      description: The object's group and version, such as apps/v1.
                      type: string
                      maxLength: 317
                      pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?v[0-9]+((alpha|beta)[0-9]+)?$'
                    kind:
                      description: The object's kind, such as Deployment.
                      type: string
                      maxLength: 63
                      pattern: '^[A-Z][A-Za-z0-9]*$'
                    name:
                      description: The object's name.
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                standbyRef:
                  description: >-
                    The object in this namespace that holds the standby buffer, which only GKE has. If unset,
                    there is none.
                  type: object
                  required: [apiVersion, kind, name]
                  properties: *reference
                mode:
                  description: Recommend only writes this object's status. Apply also resizes the buffers.
                  type: string
                  enum: [Recommend, Apply]
                  default: Recommend
                maxActive:
                  description: The most pods that the active buffer is ever set to.
                  type: integer
                  minimum: 0
                  maximum: 10000000
                maxStandby:
                  description: The most pods that the standby buffer is ever set to. If unset, it is maxActive.
                  type: integer
                  minimum: 0
                  maximum: 10000000
                targets:
                  description: >-
                    How soon pods should start. The controller plans the cheapest policy that meets all of these
                    on the recorded history. Give either targets or policy.
                  type: array
                  minItems: 1
                  maxItems: 16
                  items:
                    type: object
                    required: [percentile, maxLatency]
                    properties:
                      percentile:
                        description: The percentage of pods that must start within maxLatency, such as 99 or 99.9.
                        type: number
                        minimum: 1  # So that 0.99 is not taken for 99%.
                        exclusiveMinimum: true
                        maximum: 100
                      maxLatency:
                        description: >-
                          The longest time that those pods may take from their creation until they are ready, such
                          as 30s. To count only the wait for room on a node, set cluster.activeLatency to 0s.
                        type: string
                        maxLength: 20
                        # A rule in place of a pattern, for its message.
                        x-kubernetes-validations:
                          - &duration
                            rule: >-
                              self.matches('(?i)^(([0-9]*[.])?[0-9]+ ?(ms|[dhms]) ?)+$') ||
                              self.matches('^([0-9]*[.])?[0-9]+$')
                            message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                policy:
                  description: A policy to run as it is, with no planning. Give either targets or policy.
                  type: object
                  properties:
                    base:
                      description: The sizes outside all periods.
                      type: object
                      properties: &buffers
                        active:
                          description: Pods in the active buffer. If unset, 0.
                          type: integer
                          minimum: 0
                          maximum: 10000000
                        standby:
                          description: Pods in the standby buffer. If unset, 0.
                          type: integer
                          minimum: 0
                          maximum: 10000000
                    periods:
                      description: Times of the week with other sizes. The first period that holds replaces base.
                      type: array
                      maxItems: 200
                      items:
                        type: object
                        required: [start, end]
                        x-kubernetes-validations:
                          - rule: self.start < self.end
                            message: end must be later than start; midnight is 24:00, and over midnight, give two periods
                        properties:
                          weekdays:
                            description: 1 is Monday and 7 is Sunday. If empty, the period holds on every day.
                            type: array
                            maxItems: 7
                            items: {type: integer, minimum: 1, maximum: 7}
                          start:
                            description: The first minute of the period, as HH:MM on the local clock.
                            type: string
                            maxLength: 5
                            pattern: '^([01][0-9]|2[0-3]):[0-5][0-9]$'
                          end:
                            description: The first minute after the period, as HH:MM, up to 24:00.
                            type: string
                            maxLength: 5
                            pattern: '^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$'
                          buffers:
                            description: The sizes during the period.
                            type: object
                            properties: *buffers
                    timeZone:
                      description: The IANA name of the periods' clock, such as Europe/Berlin. If unset, UTC.
                      type: string
                      maxLength: 64
                      pattern: &zone '^[A-Za-z][-+A-Za-z0-9_]*(/[-+A-Za-z0-9_]+)*$'
                    follow:
                      description: Adds pods in proportion to the recent rate of arrivals.
                      type: object
                      required: [lookback]
                      x-kubernetes-validations:
                        - rule: has(self.activeCover) || has(self.standbyCover)
                          message: follow adds nothing without an activeCover or a standbyCover
                      properties:
                        lookback:
                          description: The time over which the rate is measured, such as 15m.
                          type: string
                          maxLength: 20
                          x-kubernetes-validations:
                            - *duration
                            - &positive {rule: "self.matches('[1-9]')", message: must be above 0}
                        activeCover:
                          description: Adds the active pods that this much time needs at that rate. If unset, none.
                          type: string
                          maxLength: 20
                          x-kubernetes-validations: [*duration]
                        standbyCover:
                          description: Adds the standby pods that this much time needs at that rate. If unset, none.
                          type: string
                          maxLength: 20
                          x-kubernetes-validations: [*duration]
                    max:
                      description: Caps the policy's sizes. If it is given, a size that it leaves out is capped at 0.
                      type: object
                      properties: *buffers
                timeZone:
                  description: >-
                    The IANA name of the clock that the traffic follows, such as Europe/Berlin. If unset, UTC.
                    Only with targets.
                  type: string
                  maxLength: 64
                  pattern: *zone
                pricePerPodHour:
                  description: What one pod costs for an hour, to give the saving in money. Only with targets.
                  type: number
                  minimum: 0
                  maximum: 1000000000
                dedicatedNodes:
                  description: >-
                    Whether only the selected pods run on their nodes. If not, other pods could take the rest of
                    a node, so the active buffer is planned in whole nodes. Following the load still adds single
                    pods, and the plan warns of that, as of a maxActive below one node. If unset, false. Only with
                    targets.
                  type: boolean
                cluster:
                  description: >-
                    How the cluster makes room for pods. What is unset is measured from the history, or assumed;
                    status.plan.settings says which. Only with targets.
                  type: object
                  properties:
                    autoscaler:
                      description: >-
                        The node autoscaler. If unset, gke with a standbyRef, and else the one that the nodes' labels
                        and taints show, or cluster-autoscaler.
                      type: string
                      enum: [cluster-autoscaler, gke, karpenter]
                    activeLatency:
                      description: How long a pod takes to start on a node that has room.
                      type: string
                      maxLength: 20
                      x-kubernetes-validations: [*duration]
                    scaleUpLatency:
                      description: How long it takes from the order of a node until the node is ready.
                      type: string
                      maxLength: 20
                      x-kubernetes-validations: [*duration]
                    scaleUpLatencyMax:
                      description: With this, each scale-up takes a time between scaleUpLatency and this one.
                      type: string
                      maxLength: 20
                      x-kubernetes-validations: [*duration]
                    resumeLatency:
                      description: How long a suspended standby node takes to wake.
                      type: string
                      maxLength: 20
                      x-kubernetes-validations: [*duration, *positive]
                    resumeLatencyMax:
                      description: With this, each resume takes a time between resumeLatency and this one.
                      type: string
                      maxLength: 20
                      x-kubernetes-validations: [*duration, *positive]
                    idleTimeout:
                      description: How long a new standby node stays warm before it is suspended.
                      type: string
                      maxLength: 20
                      x-kubernetes-validations: [*duration, *positive]
                    policyDelay:
                      description: How long it takes from a change of the policy's sizes until the buffers' objects have it.
                      type: string
                      maxLength: 20
                      x-kubernetes-validations: [*duration]
                    standbyCost:
                      description: The price of a suspended pod, from 0 to 1, where a running pod costs 1.
                      type: number
                      minimum: 0
                      maximum: 1
                    nodes:
                      description: The nodes that the pods run on.
                      type: object
                      properties:
                        podsPerNode:
                          description: How many of the selected pods fit on one node.
                          type: integer
                          minimum: 1
                          maximum: 100000
                        scaleDownDelay:
                          description: How long an empty node stays.
                          type: string
                          maxLength: 20
                          x-kubernetes-validations: [*duration]
                    placement:
                      description: Whether the scheduler spreads pods over the nodes, or packs them.
                      type: string
                      enum: [spread, pack]
                    evictable:
                      description: Whether the autoscaler may move the pods to empty a node.
                      type: boolean
                    bufferPod:
                      description: >-
                        What one pod of the buffer requests, as Kubernetes quantities. It counts only if the
                        buffer's object does not show that, so that status.bufferPod is unset. Without this or any
                        balloons in the history, the plan is then in doubt.
                      type: object
                      maxProperties: 16
                      additionalProperties: {x-kubernetes-int-or-string: true}
                    consolidation:
                      description: The NodePool's consolidationPolicy. Only for Karpenter.
                      type: string
                      enum: [when-empty-or-underutilized, when-empty]
                    prePulled:
                      description: Whether each node pulls the pods' image as soon as it is ready.
                      type: boolean
                    frequentLoops:
                      description: Whether the autoscaler starts a loop as soon as a pod is unschedulable. Not for Karpenter.
                      type: boolean
                    bootingStandbyFirst:
                      description: Whether a standby node that is still booting is claimed before a suspended one. Only for GKE.
                      type: boolean
            # Without bounds or patterns, so that the controller can always report.
            status:
              description: What the controller sees, recommends and does.
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  format: int64
                now:
                  description: The sizes that the buffers' objects ask for.
                  type: object
                  properties: &sizes
                    active: {description: Pods in the active buffer., type: integer}
                    standby: {description: Pods in the standby buffer., type: integer}
                recommended:
                  description: The sizes that the policy gives at present. In Apply mode, the controller sets them.
                  type: object
                  properties: *sizes
                bufferPod:
                  description: >-
                    What one pod of the buffer requests, as its pod template shows. The sizes count such pods.
                    It is read from a Deployment, ReplicaSet, StatefulSet or CapacityBuffer. If the two buffers'
                    pods differ, it has the smaller amount of each resource.
                  type: object
                  additionalProperties: {type: string}
                policy:
                  description: The policy in force, in the form of spec.policy.
                  type: object
                  properties:
                    base: {description: The sizes outside all periods., type: object, properties: *sizes}
                    periods:
                      description: Times of the week with other sizes. The first period that holds replaces base.
                      type: array
                      items:
                        type: object
                        properties:
                          weekdays:
                            description: 1 is Monday and 7 is Sunday. If empty, the period holds on every day.
                            type: array
                            items: {type: integer}
                          start: {description: The first minute of the period., type: string}
                          end: {description: The first minute after the period., type: string}
                          buffers: {description: The sizes during the period., type: object, properties: *sizes}
                    timeZone: {description: The IANA name of the periods' clock., type: string}
                    follow:
                      description: Adds pods in proportion to the recent rate of arrivals.
                      type: object
                      properties:
                        lookback: {description: The time over which the rate is measured., type: string}
                        activeCover: {description: The time that the added active pods cover., type: string}
                        standbyCover: {description: The time that the added standby pods cover., type: string}
                    max: {description: Caps the policy's sizes., type: object, properties: *sizes}
                policyDescription:
                  description: The policy in force, in words.
                  type: array
                  items: {type: string}
                recordedSince:
                  description: When the recorded history starts.
                  type: string
                  format: date-time
                observed:
                  description: What happened to the selected pods of the last 24 hours.
                  type: object
                  properties:
                    podCount: {description: How many pods arrived., type: integer}
                    lateShare:
                      description: >-
                        The share of them, from 0 to 1, that started slower than the tightest target allows. A pod
                        that was never ready counts with the time that it lived, and one that the kubelet rejected
                        is late. Only with targets.
                      type: number
                    latePercent: {description: The same share as text such as 0.4%., type: string}
                plan:
                  description: The latest plan. There is one only with targets.
                  type: object
                  properties:
                    time: {description: When the plan was made., type: string, format: date-time}
                    specDigest: {description: Identifies the spec that the plan was made for., type: string}
                    trust: {description: Whether the history and the model are good enough to rely on., type: string}
                    trustMessage: {description: Why the plan is trusted or not., type: string}
                    predictedLateShare:
                      description: The share of pods, from 0 to 1, that the model expects to start late.
                      type: number
                    overheadPods:
                      description: The mean cost of the capacity that is not busy, in pods.
                      type: number
                    savingPods:
                      description: The mean saving in pods, against the cheapest constant buffers that meet the targets.
                      type: number
                    savingPerMonth:
                      description: The same saving in money. It needs spec.pricePerPodHour.
                      type: number
                    cheaperBufferPod:
                      description: >-
                        Set if the buffer would have at least 10% less overhead with pods of another size.
                        The controller never edits a pod template.
                      type: object
                      properties:
                        requests:
                          description: What each pod of the buffer should request.
                          type: object
                          additionalProperties: {type: string}
                        savingPods:
                          description: The overhead that this would save, in pods.
                          type: number
                        savingPerMonth:
                          description: The same saving in money. It needs a price.
                          type: number
                    tuning:
                      description: >-
                        What other settings of the autoscaler or other node types would save. It is only a
                        recommendation: the controller changes none of them, and sizes no buffer by it.
                      type: object
                      properties:
                        time:
                          description: When it was worked out. That is done once a day.
                          type: string
                          format: date-time
                        changes:
                          description: They go together. If unset, none was found that saves 2% and is beyond doubt.
                          type: array
                          items:
                            type: object
                            properties:
                              field:
                                description: The setting, as spec.cluster has it.
                                type: string
                              oldValue:
                                description: Its value today.
                                type: string
                              newValue:
                                description: The recommended value.
                                type: string
                              savingPods:
                                description: What it saves beside the others, in pods. If unset, they need it.
                                type: number
                              savingPerMonth:
                                description: The same saving in money. It needs a price.
                                type: number
                        savingPods:
                          description: What all of them save against the best buffer alone, in pods.
                          type: number
                        savingPerMonth:
                          description: The same saving in money. It needs a price.
                          type: number
                        advice:
                          description: The buffer that they call for, how far to trust that, and any warnings.
                          type: array
                          items: {type: string}
                    settings:
                      description: The cluster's settings that the plan used, and where each came from.
                      type: array
                      items: {type: string}
                    warnings:
                      description: What the optimizer warns of.
                      type: array
                      items: {type: string}
                conditions:
                  description: The types are Ready, Recording, Scalable, Limited, Planned, Trusted and TargetsMet.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type]
                    properties:
                      type: {description: What the condition is about., type: string}
                      status: {description: "True, False or Unknown.", type: string}
                      reason: {description: A stable word for the cause that programs can test., type: string}
                      message: {description: The cause in words., type: string}
                      lastTransitionTime: {description: When the status last changed., type: string, format: date-time}
                      observedGeneration:
                        description: The generation of the spec that the condition describes.
                        type: integer
                        format: int64
