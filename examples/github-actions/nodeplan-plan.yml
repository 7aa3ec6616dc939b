# Plans each cluster for a pull request, comments on it, and keeps the plan for the merge.
name: nodeplan plan
on:
  pull_request:
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        cluster: [staging, prod]
    env:
      CLUSTER: ${{ matrix.cluster }}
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
      - name: Plan
        # 1 means that there are changes, which is no failure.
        run: nodeplan plan "clusters/$CLUSTER" --out plan.json -o markdown > comment.md || [ $? -eq 1 ]
      - name: Comment
        if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --body-file comment.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
      - uses: actions/upload-artifact@v4
        with:
          name: plan-${{ matrix.cluster }}
          path: plan.json
