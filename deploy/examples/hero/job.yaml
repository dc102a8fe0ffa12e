# 256 GPUs, on one cluster if one can hold them, and else on two.
apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
  namespace: launch
  labels: {kueue.x-k8s.io/queue-name: hero}
  annotations: {fleetq.dev/max-clusters: "2"}
spec:
  completionMode: Indexed
  completions: 32
  parallelism: 32
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          command: [sh, -c, 'echo rank $(( JOB_COMPLETION_INDEX + FLEETQ_RANK_OFFSET )) of $FLEETQ_WORLD_SIZE; sleep 3600']
          resources: {limits: {nvidia.com/gpu: 8}}
