# On merge, applies the plan that was reviewed. It is refused if the cluster has moved on.
name: nodeplan apply
on:
  pull_request:
    types: [closed]
    branches: [main]
permissions:
  actions: read
  contents: read
jobs:
  apply:
    if: github.event.pull_request.merged
    runs-on: ubuntu-latest
    strategy:
      max-parallel: 1
      matrix:
        cluster: [staging, prod]
    concurrency: nodeplan-${{ matrix.cluster }}
    env:
      CLUSTER: ${{ matrix.cluster }}
    steps:
      # Secrets and Helm values are read from the files; the rest is in the plan.
      - uses: actions/checkout@v4
      - name: Install
        run: pipx install "$SOURCE"
        env:
          SOURCE: ${{ vars.NODEPLAN_SOURCE }}
      - name: Connect
        run: install -D -m 600 /dev/stdin ~/.kube/config <<< "$CONFIG"
        env:
          CONFIG: ${{ secrets.NODEPLAN_APPLY_KUBECONFIG }}
      - name: Fetch the reviewed plan
        run: |
          run=$(gh run list --workflow nodeplan-plan.yml --commit "$REVIEWED" --status success \
            --json databaseId --jq '.[0].databaseId // empty')
          gh run download "${run:?the last commit has no plan that passed}" --name "plan-$CLUSTER"
        env:
          GH_TOKEN: ${{ github.token }}
          REVIEWED: ${{ github.event.pull_request.head.sha }}
      - name: Apply
        run: nodeplan apply --plan plan.json --yes --reason "pull request $NUMBER" ${CONSENT:+--allow-disruption}
        env:
          NUMBER: ${{ github.event.number }}
          # A reviewer consents to the harm in the comment by adding this label.
          CONSENT: ${{ contains(github.event.pull_request.labels.*.name, 'allow-disruption') && 'yes' || '' }}
