profiles:
  office:
    description: On the shelf in the office
    labels: {room: office}
  mini-pc:
    display_name: Mini PC
    extends: office
    labels: {disk: nvme}
  raspberry-pi:
    display_name: Raspberry Pi
    description: For small pods, when nothing better is free
    extends: office
    labels: {disk: sd-card}
    taints: [home.example/power=low:PreferNoSchedule]
  gpu:
    display_name: GPU box
    description: Not bought yet, so no node uses it
    labels: {nvidia.com/gpu.present: true}
    taints: [nvidia.com/gpu=present:NoSchedule]
