profiles:
  mini-pc:
    display_name: Mini PC
    labels: {disk: nvme, room: office}
  raspberry-pi:
    display_name: Raspberry Pi
    description: For small pods, when nothing better is free
    labels: {disk: sd-card, room: office}
    taints: [home.example/power=low:PreferNoSchedule]
  gpu:
    display_name: GPU box
    description: Not bought yet, so no node uses it
    labels: {nvidia.com/gpu.present: true}
    taints: [nvidia.com/gpu=present:NoSchedule]
