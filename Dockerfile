FROM python:3.12-slim
WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY stream_nb stream_nb
COPY consumers consumers
RUN pip install --no-cache-dir --constraint constraints.txt ".[fast,files,registry]"
COPY examples examples
RUN useradd --create-home stream-nb
USER stream-nb
ENTRYPOINT ["stream-nb"]
CMD ["--help"]
