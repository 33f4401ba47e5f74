# An example: scrapes `unshade metrics` on this machine, and evaluates the alerts. See docs/deploy.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: unshade
    static_configs:
      - targets: ["127.0.0.1:9464"]
