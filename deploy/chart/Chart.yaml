apiVersion: v2
name: stream-nb
description: A Naive Bayes classifier that runs against your Kafka
version: 2.0.0
appVersion: 2.0.0
