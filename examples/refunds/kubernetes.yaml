# The workers of this example on a cluster. Put in your own image, which has the binary `refunds`, and your own addresses.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: refunds-worker
spec:
  replicas: 3
  selector:
    matchLabels: { app: refunds-worker }
  template:
    metadata:
      labels: { app: refunds-worker }
    spec:
      # Longer than the worker's grace of 60 seconds, so that a deployment leaves no write in doubt.
      terminationGracePeriodSeconds: 70
      containers:
        - name: worker
          image: refunds:1
          command: [refunds, worker]
          env:
            - { name: SHOP_URL, value: "https://shop.example.com" }
            - { name: TEMPORAL_ADDRESS, value: "temporal.example.com:7233" }
            - { name: TEMPORAL_NAMESPACE, value: shop }
            - { name: TEMPORAL_TASK_QUEUE, value: refunds }
            - name: TEMPORAL_API_KEY
              valueFrom:
                secretKeyRef: { name: temporal, key: api-key }
