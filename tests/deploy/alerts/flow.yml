# For promtool test rules. One value a minute; a check without exp_alerts expects silence.
rule_files: [../../../deploy/prometheus/rules.yml]
tests:
  - name: a backlog that keeps growing fires, also through a rebalance
    interval: 1m
    input_series:
      - series: 'streamproc_lag_records{pipeline="cats", instance="a"}'
        values: 0+100x19 0 2100+100x19
      - series: 'streamproc_lag_records{pipeline="cats", instance="b"}'
        values: 0+100x19 0 2100+100x19
    alert_rule_test:
      - {eval_time: 25m, alertname: StreamprocLagGrowing}
      - eval_time: 35m
        alertname: StreamprocLagGrowing
        exp_alerts:
          - exp_labels: {pipeline: cats, severity: warning}
            exp_annotations:
              summary: The backlog of cats keeps growing, and is at 7000 records.
              runbook: docs/runbook.md#streamproclaggrowing

  - name: a bulk load that is being worked off is silent
    interval: 1m
    input_series:
      - series: 'streamproc_lag_records{pipeline="cats", instance="a"}'
        values: 0x19 90000-500x60
      - series: 'streamproc_records_total{pipeline="cats", instance="a", outcome="extracted"}'
        values: 0x19 0+500x60
    alert_rule_test:
      - {eval_time: 25m, alertname: StreamprocLagGrowing}
      - {eval_time: 32m, alertname: StreamprocLagGrowing}
      - {eval_time: 41m, alertname: StreamprocLagGrowing}
      - {eval_time: 70m, alertname: StreamprocLagGrowing}
      - {eval_time: 41m, alertname: StreamprocStalled}

  - name: a small backlog may grow
    interval: 1m
    input_series:
      - series: 'streamproc_lag_records{pipeline="cats", instance="a"}'
        values: 0+5x60
    alert_rule_test:
      - {eval_time: 60m, alertname: StreamprocLagGrowing}

  - name: a backlog that does not move fires
    interval: 1m
    input_series:
      - series: 'streamproc_lag_records{pipeline="cats", instance="a"}'
        values: 40x40
      - series: 'streamproc_records_total{pipeline="cats", instance="a", outcome="extracted"}'
        values: 0+10x9 100x30
      - series: 'streamproc_service_up{pipeline="cats", instance="a", service="kafka"}'
        values: 1x40
      - series: 'streamproc_provider_state{pipeline="cats", instance="a", state="unavailable"}'
        values: 0x40
    alert_rule_test:
      - {eval_time: 20m, alertname: StreamprocStalled}
      - eval_time: 26m
        alertname: StreamprocStalled
        exp_alerts:
          - exp_labels: {pipeline: cats, severity: critical}
            exp_annotations:
              summary: cats has a backlog and no outage, but has written nothing for 15 minutes.
              runbook: docs/runbook.md#streamprocstalled

  - name: an idle pipeline has not stalled
    interval: 1m
    input_series:
      - series: 'streamproc_lag_records{pipeline="cats", instance="a"}'
        values: 0x30
      - series: 'streamproc_records_total{pipeline="cats", instance="a", outcome="extracted"}'
        values: 100x30
    alert_rule_test:
      - {eval_time: 30m, alertname: StreamprocStalled}

  - name: an outage or a pause explains a stall
    interval: 1m
    input_series:
      - series: 'streamproc_lag_records{pipeline="cats", instance="a"}'
        values: 40x60
      - series: 'streamproc_records_total{pipeline="cats", instance="a", outcome="extracted"}'
        values: 100x60
      - series: 'streamproc_service_up{pipeline="cats", instance="a", service="redis"}'
        values: 0x29 1x30
      - series: 'streamproc_provider_state{pipeline="cats", instance="a", state="unavailable"}'
        values: 0x29 1x30
    alert_rule_test:
      - {eval_time: 29m, alertname: StreamprocStalled}
      - {eval_time: 60m, alertname: StreamprocStalled}

  - name: a surge of dead letters fires, and ends after it
    interval: 1m
    input_series:
      - series: 'streamproc_records_total{pipeline="cats", instance="a", outcome="extracted"}'
        values: 0+80x60
      - series: 'streamproc_records_total{pipeline="cats", instance="b", outcome="extracted"}'
        values: 0+80x60
      - series: 'streamproc_records_total{pipeline="cats", instance="a", outcome="dead_letter"}'
        values: 0x19 20+20x19 400x20
      - series: 'streamproc_records_total{pipeline="cats", instance="b", outcome="dead_letter"}'
        values: 0x19 20+20x19 400x20
      - series: 'streamproc_dead_letters_total{pipeline="cats", instance="a", cause="invalid_json"}'
        values: 0x19 20+20x19 400x20
      - series: 'streamproc_dead_letters_total{pipeline="cats", instance="b", cause="invalid_json"}'
        values: 0x19 20+20x19 400x20
    alert_rule_test:
      - {eval_time: 19m, alertname: StreamprocDeadLetterSurge}
      - eval_time: 35m
        alertname: StreamprocDeadLetterSurge
        exp_alerts:
          - exp_labels: {pipeline: cats, severity: warning}
            exp_annotations:
              summary: 20% of the records of cats became dead letters in 10 minutes.
              runbook: docs/runbook.md#streamprocdeadlettersurge
      - {eval_time: 55m, alertname: StreamprocDeadLetterSurge}

  - name: a small share of a busy stream is silent
    interval: 1m
    input_series:
      - series: 'streamproc_records_total{pipeline="cats", instance="a", outcome="extracted"}'
        values: 0+1000x30
      - series: 'streamproc_records_total{pipeline="cats", instance="a", outcome="dead_letter"}'
        values: 0+10x30
      - series: 'streamproc_dead_letters_total{pipeline="cats", instance="a", cause="refusal"}'
        values: 0+10x30
    alert_rule_test:
      - {eval_time: 30m, alertname: StreamprocDeadLetterSurge}

  - name: a few in a quiet stream are silent
    interval: 1m
    input_series:
      - series: 'streamproc_records_total{pipeline="cats", instance="a", outcome="dead_letter"}'
        values: 0x9 3x10
      - series: 'streamproc_dead_letters_total{pipeline="cats", instance="a", cause="refusal"}'
        values: 0x9 3x10
    alert_rule_test:
      - {eval_time: 15m, alertname: StreamprocDeadLetterSurge}
