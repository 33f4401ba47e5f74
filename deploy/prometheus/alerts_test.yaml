rule_files: [alerts.yaml]
tests:
  - name: A job that moves, one that waits behind it and one that a person paused raise nothing
    interval: 1m
    input_series:
      - {series: unshade_ledger_up, values: 1x40}
      - {series: 'unshade_job_state{job_id="1", state="running"}', values: 1x40}
      - {series: 'unshade_job_state{job_id="2", state="running"}', values: 1x40}
      - {series: 'unshade_job_state{job_id="3", state="paused"}', values: 1x40}
      - {series: 'unshade_job_held_up{job_id="3"}', values: 0x40}
      - {series: 'unshade_photos{job_id="1", state="done"}', values: 0+100x40}
      - {series: 'unshade_photos{job_id="1", state="failed"}', values: 0+1x40}
      - {series: 'unshade_photos{job_id="2", state="done"}', values: 0x40}
      - {series: 'unshade_backlog_photos{queue="fused"}', values: 9000-100x40}
      - {series: 'unshade_slots{queue="fused"}', values: 4x40}
    alert_rule_test:
      - {alertname: UnshadeLedgerDown, eval_time: 30m}
      - {alertname: UnshadeNoWorker, eval_time: 30m}
      - {alertname: UnshadeStorageTrouble, eval_time: 30m}
      - {alertname: UnshadeStalled, eval_time: 30m}
      - {alertname: UnshadeJobStopped, eval_time: 30m}
      - {alertname: UnshadePhotosFailing, eval_time: 30m}

  - name: Each trouble raises its alert
    interval: 1m
    input_series:
      - {series: unshade_ledger_up, values: 0x40}
      - {series: 'unshade_job_state{job_id="1", state="running"}', values: 1x40}
      - {series: 'unshade_job_state{job_id="2", state="paused"}', values: 1x40}
      - {series: 'unshade_job_held_up{job_id="2"}', values: 1x40}
      - {series: 'unshade_photos{job_id="1", state="done"}', values: 100x40}
      - {series: 'unshade_photos{job_id="1", state="failed"}', values: 10x40}
      - {series: 'unshade_backlog_photos{queue="matte"}', values: 5x40}
      - {series: 'unshade_slots{queue="matte"}', values: 0x40}
      - {series: 'unshade_worker_troubled{worker="a@b"}', values: 1x40}
    alert_rule_test:
      - alertname: UnshadeLedgerDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The ledger or its metrics server is out of reach. Run `unshade doctor`.
      - alertname: UnshadeNoWorker
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, queue: matte}
            exp_annotations:
              summary: Photos wait on the queue matte, and no worker serves it.
      - alertname: UnshadeStorageTrouble
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, worker: a@b}
            exp_annotations:
              summary: S3 refuses or does not answer the worker a@b. Run `unshade doctor`.
      - alertname: UnshadeStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Jobs are running, but no photo has been listed or finished for ten minutes. Run `unshade jobs`.
      - alertname: UnshadeJobStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job_id: "2", state: paused}
            exp_annotations:
              summary: Job 2 stopped by itself. `unshade status 2` says why.
      - alertname: UnshadePhotosFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job_id: "1"}
            exp_annotations:
              summary: Over 5% of job 1 has failed. See `unshade results 1 --failed`.
