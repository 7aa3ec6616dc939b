"""kube-scheduler's plugins under their upstream names, each with its filter, score and explanation."""
