# Every night, fails if any cluster differs from its inventory.
name: nodeplan drift
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  drift:
    runs-on: ubuntu-latest
    # Limit it to the branch main.
    environment: nodeplan-drift
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: pipx install "$SOURCE"
        env:
          SOURCE: ${{ vars.NODEPLAN_SOURCE }}
      - name: Connect
        run: install -D -m 600 /dev/stdin ~/.kube/config <<< "$CONFIG"
        env:
          CONFIG: ${{ secrets.NODEPLAN_PLAN_KUBECONFIG }}
      - name: Compare
        run: nodeplan plan --all --strict -o markdown >> "$GITHUB_STEP_SUMMARY"
