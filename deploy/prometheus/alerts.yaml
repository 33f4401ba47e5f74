# Example alerts. After a change, run `promtool test rules alerts_test.yaml`.
groups:
  - name: unshade
    rules:
      - alert: UnshadeLedgerDown
        expr: unshade_ledger_up == 0 or up{job="unshade"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The ledger or its metrics server is out of reach. Run `unshade doctor`.

      # Long enough for workers that scale from zero.
      - alert: UnshadeNoWorker
        expr: unshade_backlog_photos > 0 and unshade_slots == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Photos wait on the queue {{ $labels.queue }}, and no worker serves it.

      - alert: UnshadeStorageTrouble
        expr: unshade_worker_troubled == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: S3 refuses or does not answer the worker {{ $labels.worker }}. Run `unshade doctor`.

      # A job that only waits its turn is not stalled, so this asks whether any job has moved.
      - alert: UnshadeStalled
        expr: >
          sum without (job_id, state) (unshade_job_state{state="running"}) > 0
          unless sum without (job_id, state) (changes(unshade_photos[10m])) > 0
          unless sum without (job_id) (changes(unshade_pending_windows[10m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Jobs are running, but no photo has been listed or finished for ten minutes. Run `unshade jobs`.

      - alert: UnshadeJobStopped
        expr: unshade_job_state{state=~"paused|interrupted"} and ignoring (state) unshade_job_held_up == 1
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_id }} stopped by itself. `unshade status {{ $labels.job_id }}` says why.

      - alert: UnshadePhotosFailing
        expr: >
          sum without (state) (unshade_photos{state="failed"}) >= 10
          and sum without (state) (unshade_photos{state="failed"})
          > 0.05 * sum without (state) (unshade_photos{state=~"done|unchanged|failed"})
        labels: {severity: warning}
        annotations:
          summary: Over 5% of job {{ $labels.job_id }} has failed. See `unshade results {{ $labels.job_id }} --failed`.
