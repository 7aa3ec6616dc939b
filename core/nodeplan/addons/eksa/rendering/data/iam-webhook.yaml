# The kubeconfig by which the API server reaches the IAM authenticator on its own machine.
clusters:
  - name: aws-iam-authenticator
    cluster:
      server: https://localhost:21362/authenticate
      certificate-authority: /var/aws-iam-authenticator/cert.pem
users: [{name: apiserver}]
contexts: [{name: webhook, context: {cluster: aws-iam-authenticator, user: apiserver}}]
current-context: webhook
