apiVersion: v2
name: stream-nb
description: A Naive Bayes classifier that runs against your Kafka
version: 1.2.0
appVersion: 1.2.0
