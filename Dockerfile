FROM python:3.12-slim
WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY stream_nb stream_nb
COPY consumers consumers
RUN pip install --no-cache-dir --constraint constraints.txt ".[fast,files,registry]"
COPY examples examples
# Kubernetes can tell that a user is not root only by its number.
RUN useradd --create-home --uid 10001 stream-nb
USER 10001
ENTRYPOINT ["stream-nb"]
CMD ["--help"]
