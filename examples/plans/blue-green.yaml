# yaml-language-server: $schema=../../schema/plan.schema.json
# Blue-green: a full second set of pods, a preview by header, and then one switch.
workload: deployment/echoserver
style: surge
steps:
  - {replicas: 100%, match: {headers: {x-preview: "yes"}}, approve: true}
  # The old pods stay until this is approved too, so a refusal switches back and waits for no pod.
  - {weight: 100, approve: true}
