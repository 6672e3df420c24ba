# Prometheus alert rules for askfirst. `job="askfirst"` is the name of the scrape job.
groups:
  - name: askfirst
    rules:
      - alert: AskfirstDown
        expr: up{job="askfirst"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its agent can run no tool."

      - alert: AskfirstCannotRecord
        expr: increase(askfirst_errors_total{source=~"store|audit"}[2m]) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.source }} of {{ $labels.instance }} fails, and checks that need it are refused."

      - alert: AskfirstPolicyStale
        expr: askfirst_policy_stale == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused the edited policy and enforces the old one. Its log says why."

      - alert: AskfirstChannelFailing
        expr: askfirst_channels_failing > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A channel of {{ $labels.instance }} fails, so people may miss requests. Run `askfirst admin status`."

      - alert: AskfirstBacklogFull
        expr: increase(askfirst_errors_total{source="backlog"}[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} turns asks away, because too many are pending."

      - alert: AskfirstNobodyAnswers
        expr: |
          sum by (job) (increase(askfirst_approval_duration_seconds_count{state="expired"}[1h])) > 5
          and
          sum by (job) (increase(askfirst_approval_duration_seconds_count{state="expired"}[1h]))
            / sum by (job) (increase(askfirst_approval_duration_seconds_count[1h])) > 0.25
        labels: { severity: warning }
        annotations:
          summary: More than a quarter of the last hour's requests expired unanswered.

      - alert: AskfirstSlow
        expr: |
          histogram_quantile(0.99, sum by (instance, le) (rate(askfirst_check_duration_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One check in a hundred takes {{ $labels.instance }} more than 100 ms, not counting people."
