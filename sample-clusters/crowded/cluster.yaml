# yaml-language-server: $schema=../cluster.schema.json
# A shop on nine nodes that are nearly full. Try whatif and why on it.
cluster: crowded
label_prefix: shop.example

profiles:
  general:
    labels:
      pool: general
  database:
    labels:
      pool: database
    taints:
      - dedicated=database:NoSchedule
  gpu:
    labels:
      pool: gpu
    taints:
      - nvidia.com/gpu=present:NoSchedule

nodes:
  - {name: web-a1, profile: general}
  - {name: web-a2, profile: general}
  - {name: web-b1, profile: general}
  - {name: web-b2, profile: general}
  - {name: web-c1, profile: general}
  - {name: web-c2, profile: general, labels: {disk: ssd}}
  - {name: db-a1, profile: database}
  - {name: db-b1, profile: database}
  - {name: gpu-c1, profile: gpu}
