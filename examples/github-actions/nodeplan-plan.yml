# Plans each cluster for a pull request, comments on it, and keeps the plan for the merge.
name: nodeplan plan
# The apply finds the plan by this title: one commit can be in several pull requests.
run-name: Plan for pull request ${{ github.event.number }}
on:
  pull_request:
    branches: [main]
permissions:
  contents: read
  pull-requests: write
jobs:
  # A skipped job would count as passed, and let the fork be merged with no plan.
  origin:
    runs-on: ubuntu-latest
    steps:
      - name: Refuse a fork
        run: |
          if [ "$FROM" != "$GITHUB_REPOSITORY" ]; then
            echo "::error::A fork gets no kubeconfig. Push its commits to a branch here, and open a pull request."
            exit 1
          fi
        env:
          FROM: ${{ github.event.pull_request.head.repo.full_name }}
  plan:
    needs: origin
    runs-on: ubuntu-latest
    # Give it required reviewers: this job runs the branch's own workflow, with the kubeconfig.
    environment: nodeplan-plan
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
