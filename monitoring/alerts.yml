# Example alerts for Prometheus, for a scrape job named "dechirp". docs/monitoring.md describes the metrics.
groups:
  - name: dechirp
    rules:
      - alert: DechirpDown
        expr: up{job="dechirp"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: DechirpUnhealthy
        expr: dechirp_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is not searching. /healthz says why."

      - alert: DechirpDroppingSamples
        expr: increase(dechirp_samples_dropped_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} sheds samples. Give it fewer trials or a faster device."

      - alert: DechirpInputGaps
        expr: >
          rate(dechirp_samples_lost_total[5m])
          / (rate(dechirp_samples_lost_total[5m]) + rate(dechirp_samples_received_total[5m])) > 0.001
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the samples never reach {{ $labels.instance }}."

      - alert: DechirpRejectingInput
        expr: increase(dechirp_messages_rejected_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} rejects messages. Its log says why."

      # Silence is not ill health. Remove this rule for a receiver that is often off.
      - alert: DechirpInputSilent
        expr: dechirp_input_silent == 1
        for: 10m
        labels: { severity: info }
        annotations:
          summary: "No samples reach {{ $labels.instance }}."

      - alert: DechirpOnFallback
        expr: dechirp_on_fallback == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The CPU of {{ $labels.instance }} stands in for a device that failed."

      # A light load also reads near 1, because a punctual pipeline takes small jobs. Under 1 it is falling behind.
      - alert: DechirpFallingBehind
        expr: dechirp_headroom_ratio > 0 and dechirp_headroom_ratio < 0.98
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} searches more slowly than real time."

      - alert: DechirpSlow
        expr: histogram_quantile(0.99, rate(dechirp_latency_seconds_bucket[5m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of the results of {{ $labels.instance }} take more than 100 ms."

      - alert: DechirpWithholdingDetections
        expr: increase(dechirp_detections_capped_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Search {{ $labels.search }} on {{ $labels.instance }} is over max_detections_per_s."

      - alert: DechirpLosingSensitivity
        expr: dechirp_sensitivity_loss_db > 3
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Search {{ $labels.search }} on {{ $labels.instance }} has lost {{ $value | humanize }} dB to interference."

      - alert: DechirpOperationFailed
        expr: increase(dechirp_events_total{kind=~"reload_failed|dump_failed"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} reported {{ $labels.kind }}. Its log says why."
