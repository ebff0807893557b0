apiVersion: v2
name: daybeat
description: Gives a team's AI agents a sense of time
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
