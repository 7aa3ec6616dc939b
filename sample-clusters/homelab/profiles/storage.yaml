profiles:
  storage:
    display_name: NAS
    labels: {disk: hdd, room: basement}
    taints: [home.example/dedicated=storage:NoSchedule]
    annotations: {home.example/backup: nightly at 03:00}
