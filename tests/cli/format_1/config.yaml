format_version: 1
run:
  key: 22ebb68c44264ee3b4a538153dd25bc2
  started: 1798782983.547
task: toy
input: null
column: null
columns: null
hidden:
- 4
maximise: false
pause_at: null
fail_seed: null
delay: 0.0
method:
  name: few
  draws: 2
out: /elsewhere/format_1
preset: null
seed: 0
workers: 0
parts: 3
address: null
stop:
  seconds: null
  target: null
  rounds: 8
  steps: null
  evaluations: null
  patience: null
tracking:
  uri: /elsewhere/mlruns/mlflow.db
  experiment: null
  enabled: false
interface: command line
