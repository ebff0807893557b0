{{/* Takes the root, and backup or restore. */}}
{{- define "daybeat.backup.pod" -}}
{{- $ := first . -}}
{{- $command := last . -}}
{{- $settings := deepCopy $.Values.defaults -}}
{{- if and $.Values.sqlite.enabled (eq $command "backup") -}}
  {{- /* The database's volume is on the server's node. */ -}}
  {{- $server := dict "matchLabels" (include "daybeat.component" (list $ "server") | fromYaml) -}}
  {{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $server -}}
  {{- $_ := set $settings "affinity" (dict "podAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (list $term))) -}}
{{- end -}}
metadata:
  labels:
    {{- include "daybeat.component" (list $ $command) | nindent 4 }}
    daybeat/role: backup
spec:
  {{- include "daybeat.pod" (list $ $settings) | nindent 2 }}
  restartPolicy: Never
  containers:
    - {{ include "daybeat.container" $ | indent 6 | trim }}
      {{- /* `helm upgrade --reuse-values` brings no defaults for keys that the earlier chart lacked. */}}
      {{- if eq $command "backup" }}
      args: [backup, /backup/daybeat.backup, --keep, {{ $.Values.backup.keep | default 7 | quote }}]
      {{- else }}
      args: [restore, {{ print "/backup/" ($.Values.backup.restoreFile | default "daybeat.backup") | quote }}]
      {{- end }}
      env:
        {{- include "daybeat.store.env" $ | trim | nindent 8 }}
      resources: {{ toJson $settings.resources }}
      volumeMounts:
        - {name: backup, mountPath: /backup}
        {{- include "daybeat.store.mounts" $ | trim | nindent 8 }}
  volumes:
    - name: backup
      persistentVolumeClaim: {claimName: {{ quote $.Values.backup.claim }}}
    {{- include "daybeat.store.volumes" $ | trim | nindent 4 }}
{{- end }}

{{- if .Values.backup.restore }}
apiVersion: batch/v1
kind: Job
{{ include "daybeat.metadata" (list . "restore") }}
spec:
  template:
    {{- include "daybeat.backup.pod" (list . "restore") | nindent 4 }}
{{- else if .Values.backup.claim }}
apiVersion: batch/v1
kind: CronJob
{{ include "daybeat.metadata" (list . "backup") }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # A run that cannot be scheduled would otherwise hold up all later ones.
      activeDeadlineSeconds: 21600
      template:
        {{- include "daybeat.backup.pod" (list . "backup") | nindent 8 }}
{{- end }}
