# After a merge, applies the plan that was reviewed. It is refused if the files or the cluster have moved on.
name: nodeplan apply
on:
  push:
    branches: [main]
permissions:
  actions: read
  contents: read
  issues: read
  pull-requests: read
# GitHub drops a waiting run for a newer one. That loses no merge: every run works on the
# tip of main, and the plan of the latest merge covers the whole inventory.
concurrency: nodeplan-apply
jobs:
  apply:
    runs-on: ubuntu-latest
    # Limit it to the branch main, so that no other branch can read the kubeconfig.
    environment: nodeplan-apply
    strategy:
      max-parallel: 1
      matrix:
        cluster: [staging, prod]
    env:
      CLUSTER: ${{ matrix.cluster }}
    steps:
      - uses: actions/checkout@v4
        with:
          # Not the run's own commit, which is an old one in a re-run.
          ref: main
      - name: Install
        run: pipx install "$SOURCE"
        env:
          SOURCE: ${{ vars.NODEPLAN_SOURCE }}
      - name: Connect
        run: install -D -m 600 /dev/stdin ~/.kube/config <<< "$CONFIG"
        env:
          CONFIG: ${{ secrets.NODEPLAN_APPLY_KUBECONFIG }}
      - name: Fetch the reviewed plan, and its consent
        run: |
          merged=$(gh api "repos/$GITHUB_REPOSITORY/commits/$(git rev-parse HEAD)/pulls" \
            --jq '.[] | select(.merged_at and .base.ref == "main") | [.number, .head.sha] | @tsv')
          read -r number reviewed <<< "${merged:?the tip of main comes from no pull request, so it has no plan}"

          runs=$(gh run list --workflow nodeplan-plan.yml --event pull_request --commit "$reviewed" \
            --status success --json databaseId,updatedAt,displayTitle \
            --jq '.[] | [.databaseId, .updatedAt, .displayTitle] | @tsv')
          read -r run planned_at _ <<< "$(grep "Plan for pull request $number$" <<< "$runs")"
          gh run download "${run:?pull request $number has no plan that passed}" --name "plan-$CLUSTER"

          # A reviewer consents to the harm in the comment by adding the label after that plan.
          events=$(gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$number/events" \
            --jq '.[] | select(.label.name == "allow-disruption") | [.event, .created_at] | @tsv')
          read -r event labeled_at <<< "$(tail -n 1 <<< "$events")"
          if [[ $event == labeled && $labeled_at > $planned_at ]]; then
            echo "CONSENT=yes" >> "$GITHUB_ENV"
          fi
          echo "NUMBER=$number" >> "$GITHUB_ENV"
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Apply
        run: >-
          nodeplan apply "clusters/$CLUSTER" --plan plan.json --yes
          --reason "pull request $NUMBER" ${CONSENT:+--allow-disruption}
