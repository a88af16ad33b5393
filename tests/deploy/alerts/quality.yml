# For promtool test rules. One value a minute; a check without exp_alerts expects silence.
rule_files: [../../../deploy/prometheus/rules.yml]
tests:
  - name: a lasting drop fires, holds for hours, and ends with the recovery
    interval: 1m
    input_series:
      - series: 'streamproc_window_records{pipeline="cats", instance="a"}'
        values: 200x240
      - series: 'streamproc_window_records{pipeline="cats", instance="b"}'
        values: 200x240
      - series: 'streamproc_dqi{pipeline="cats", instance="a"}'
        values: 90x119 70x99 90x20
      - series: 'streamproc_dqi{pipeline="cats", instance="b"}'
        values: 90x119 70x99 90x20
    alert_rule_test:
      - {eval_time: 125m, alertname: StreamprocDqiDropped}
      - eval_time: 131m
        alertname: StreamprocDqiDropped
        exp_alerts:
          - exp_labels: {pipeline: cats, severity: warning}
            exp_annotations:
              summary: The DQI of cats is 20 points below its usual level.
              runbook: docs/runbook.md#streamprocdqidropped
      - eval_time: 215m
        alertname: StreamprocDqiDropped
        exp_alerts:
          - exp_labels: {pipeline: cats, severity: warning}
            exp_annotations:
              summary: The DQI of cats is 20 points below its usual level.
              runbook: docs/runbook.md#streamprocdqidropped
      - {eval_time: 225m, alertname: StreamprocDqiDropped}

  - name: a short dip and a small drop are silent, however many workers report them
    interval: 1m
    input_series:
      - series: 'streamproc_window_records{pipeline="cats", instance="a"}'
        values: 200x240
      - series: 'streamproc_window_records{pipeline="cats", instance="b"}'
        values: 200x240
      - series: 'streamproc_dqi{pipeline="cats", instance="a"}'
        values: 90x119 50x5 82x60
      - series: 'streamproc_dqi{pipeline="cats", instance="b"}'
        values: 90x119 50x5 82x60
    alert_rule_test:
      - {eval_time: 125m, alertname: StreamprocDqiDropped}
      - {eval_time: 131m, alertname: StreamprocDqiDropped}
      - {eval_time: 160m, alertname: StreamprocDqiDropped}

  - name: a DQI that was always low is silent beside a better pipeline
    interval: 1m
    input_series:
      - series: 'streamproc_window_records{pipeline="cats", instance="a"}'
        values: 200x240
      - series: 'streamproc_window_records{pipeline="cats", instance="b"}'
        values: 200x240
      - series: 'streamproc_dqi{pipeline="cats", instance="a"}'
        values: 40x240
      - series: 'streamproc_window_records{pipeline="jobs", instance="c"}'
        values: 200x240
      - series: 'streamproc_dqi{pipeline="jobs", instance="c"}'
        values: 95x240
    alert_rule_test:
      - {eval_time: 160m, alertname: StreamprocDqiDropped}

  - name: a window of a few records is silent
    interval: 1m
    input_series:
      - series: 'streamproc_window_records{pipeline="cats", instance="a"}'
        values: 200x119 30x60
      - series: 'streamproc_window_records{pipeline="cats", instance="b"}'
        values: 200x119 30x60
      - series: 'streamproc_dqi{pipeline="cats", instance="a"}'
        values: 90x119 20x60
      - series: 'streamproc_attribute_dqi_ratio{pipeline="cats", instance="a", attribute="breed"}'
        values: 0.9x119 0x60
    alert_rule_test:
      - {eval_time: 160m, alertname: StreamprocDqiDropped}
      - {eval_time: 160m, alertname: StreamprocAttributeCollapsed}

  - name: only the attribute that collapsed is named, not one that sagged or was always rare
    interval: 1m
    input_series:
      - series: 'streamproc_window_records{pipeline="cats", instance="a"}'
        values: 200x240
      - series: 'streamproc_window_records{pipeline="cats", instance="b"}'
        values: 200x240
      - series: 'streamproc_dqi{pipeline="cats", instance="a"}'
        values: 90x119 85x60
      - series: 'streamproc_attribute_dqi_ratio{pipeline="cats", instance="a", attribute="breed"}'
        values: 0.8x119 0.2x60
      - series: 'streamproc_attribute_dqi_ratio{pipeline="cats", instance="b", attribute="breed"}'
        values: 0.8x119 0.2x60
      - series: 'streamproc_attribute_dqi_ratio{pipeline="cats", instance="a", attribute="age"}'
        values: 0.9x119 0.6x60
      - series: 'streamproc_attribute_dqi_ratio{pipeline="cats", instance="a", attribute="photo"}'
        values: 0.1x119 0x60
    alert_rule_test:
      - {eval_time: 125m, alertname: StreamprocAttributeCollapsed}
      - eval_time: 131m
        alertname: StreamprocAttributeCollapsed
        exp_alerts:
          - exp_labels: {pipeline: cats, attribute: breed, severity: warning}
            exp_annotations:
              summary: breed in cats is at 25% of its usual score.
              runbook: docs/runbook.md#streamprocattributecollapsed
      - {eval_time: 131m, alertname: StreamprocDqiDropped}
