# Beside a dump of nodes, this says that the cluster had nothing else.
apiVersion: v1
kind: List
snapshot: {version: 1, kinds: all}
items: []
