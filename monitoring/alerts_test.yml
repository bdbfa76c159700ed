# promtool test rules alerts_test.yml. Each series is well for ten minutes, a value a minute, and then goes wrong.
rule_files: [alerts.yml]
tests:
  - name: the service
    interval: 1m
    input_series:
      - { series: 'up{instance="a",job="dechirp"}', values: 1x10 0x20 }
      - { series: 'dechirp_healthy{instance="a"}', values: 1x10 0x20 }
      - { series: 'dechirp_on_fallback{instance="a"}', values: 0x10 1x20 }
      - { series: 'dechirp_events_total{instance="a",kind="reload_failed"}', values: 0x10 1x20 }
      - { series: 'dechirp_events_total{instance="a",kind="reload"}', values: 0+1x30 }
    alert_rule_test:
      - { alertname: DechirpDown, eval_time: 11m }
      - alertname: DechirpDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: { instance: a, job: dechirp, severity: critical }
            exp_annotations: { summary: "a does not answer." }
      - { alertname: DechirpUnhealthy, eval_time: 12m }
      - alertname: DechirpUnhealthy
        eval_time: 13m
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations: { summary: "a is not searching. /healthz says why." }
      - { alertname: DechirpOnFallback, eval_time: 12m }
      - alertname: DechirpOnFallback
        eval_time: 13m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "The CPU of a stands in for a device that failed." }
      - { alertname: DechirpOperationFailed, eval_time: 10m }
      - alertname: DechirpOperationFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: a, kind: reload_failed, severity: warning }
            exp_annotations: { summary: "a reported reload_failed. Its log says why." }

  - name: the input
    interval: 1m
    input_series:
      - { series: 'dechirp_samples_received_total{instance="a"}', values: 0+990000x30 }
      - { series: 'dechirp_samples_lost_total{instance="a"}', values: 0+10x10 10100+10000x20 }
      - { series: 'dechirp_messages_rejected_total{instance="a"}', values: 3x10 4x20 }
      - { series: 'dechirp_input_silent{instance="a"}', values: 0x10 1x20 }
      - { series: 'dechirp_sensitivity_loss_db{instance="a",search="s"}', values: 2x10 4.5x20 }
    alert_rule_test:
      - { alertname: DechirpLosingSensitivity, eval_time: 20m }
      - alertname: DechirpLosingSensitivity
        eval_time: 21m
        exp_alerts:
          - exp_labels: { instance: a, search: s, severity: warning }
            exp_annotations: { summary: "Search s on a has lost 4.5 dB to interference." }
      - { alertname: DechirpInputGaps, eval_time: 10m }
      - alertname: DechirpInputGaps
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "1% of the samples never reach a." }
      - { alertname: DechirpRejectingInput, eval_time: 10m }
      - alertname: DechirpRejectingInput
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "a rejects messages. Its log says why." }
      - { alertname: DechirpInputSilent, eval_time: 20m }
      - alertname: DechirpInputSilent
        eval_time: 21m
        exp_alerts:
          - exp_labels: { instance: a, severity: info }
            exp_annotations: { summary: "No samples reach a." }

  - name: the load
    interval: 1m
    input_series:
      - { series: 'dechirp_samples_dropped_total{instance="a"}', values: 7x10 1000x20 }
      - { series: 'dechirp_headroom_ratio{instance="a"}', values: 0x10 0.8x20 }
      - { series: 'dechirp_detections_capped_total{instance="a",search="s"}', values: 0x10 5x20 }
      - { series: 'dechirp_latency_seconds_bucket{instance="a",le="0.1"}', values: 0+1000x10 10500+500x20 }
      - { series: 'dechirp_latency_seconds_bucket{instance="a",le="1"}', values: 0+1000x30 }
      - { series: 'dechirp_latency_seconds_bucket{instance="a",le="+Inf"}', values: 0+1000x30 }
    alert_rule_test:
      - { alertname: DechirpDroppingSamples, eval_time: 10m }
      - alertname: DechirpDroppingSamples
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations: { summary: "a sheds samples. Give it fewer trials or a faster device." }
      - { alertname: DechirpFallingBehind, eval_time: 10m }
      - alertname: DechirpFallingBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "a searches more slowly than real time." }
      - { alertname: DechirpSlow, eval_time: 10m }
      - alertname: DechirpSlow
        eval_time: 17m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "Over 1% of the results of a take more than 100 ms." }
      - { alertname: DechirpWithholdingDetections, eval_time: 10m }
      - alertname: DechirpWithholdingDetections
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: a, search: s, severity: warning }
            exp_annotations: { summary: "Search s on a is over max_detections_per_s." }
