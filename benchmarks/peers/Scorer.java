import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;

/** Naive Bayes for categories in Kafka Streams, exactly-once. The argument is its job, as JSON. */
public class Scorer {
    static final ObjectMapper JSON =
            JsonMapper.builder().enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER).build();

    final List<String> classes;
    final double[] prior;
    /** By attribute and value: log P(value | class) for each class. */
    final Map<String, Map<String, double[]>> logs = new HashMap<>();

    Scorer(JsonNode job) throws IOException {
        var events = new ArrayList<JsonNode>();
        for (var line : Files.readAllLines(Path.of(job.get("training").asText()))) {
            events.add(JSON.readTree(line));
        }
        classes = events.stream().map(e -> e.get("y").asText()).distinct().sorted().toList();
        job.get("attributes").fieldNames().forEachRemaining(n -> logs.put(n, new HashMap<>()));
        var totals = new double[classes.size()];
        for (var event : events) {
            int y = classes.indexOf(event.get("y").asText());
            totals[y]++;
            logs.forEach((name, table) -> table
                    .computeIfAbsent(event.get(name).asText(), v -> new double[totals.length])[y]++);
        }
        prior = Arrays.stream(totals).map(Math::log).toArray();
        for (var table : logs.values()) {
            for (var row : table.values()) {
                Arrays.setAll(row, c -> Math.log((row[c] + 1) / (totals[c] + table.size())));
            }
        }
    }

    /** Reads the flat event and writes its prediction in one pass, with no tree of either. */
    byte[] predict(byte[] event, long time) {
        var bytes = new ByteArrayOutputStream(256);
        try (JsonParser in = JSON.createParser(event); JsonGenerator out = JSON.createGenerator(bytes)) {
            var scores = prior.clone();
            String id = null;
            out.writeStartObject();
            out.writeObjectFieldStart("attributes");
            in.nextToken();
            for (String name; (name = in.nextFieldName()) != null; ) {
                var value = in.nextTextValue();
                var table = logs.get(name);
                if (table != null) {
                    out.writeStringField(name, value);
                    var row = table.get(value);
                    for (int c = 0; row != null && c < scores.length; c++) scores[c] += row[c];
                } else if (name.equals("id")) {
                    id = value;
                }
            }
            out.writeEndObject();
            out.writeStringField("id", id);
            out.writeNumberField("time", time);
            writeAnswer(out, scores);
            out.writeEndObject();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return bytes.toByteArray();
    }

    void writeAnswer(JsonGenerator out, double[] scores) throws IOException {
        int best = 0;
        for (int c = 1; c < scores.length; c++) if (scores[c] > scores[best]) best = c;
        double top = scores[best], total = 0;
        for (int c = 0; c < scores.length; c++) total += scores[c] = Math.exp(scores[c] - top);
        out.writeStringField("prediction", classes.get(best));
        out.writeObjectFieldStart("probabilities");
        for (int c = 0; c < scores.length; c++) out.writeNumberField(classes.get(c), scores[c] / total);
        out.writeEndObject();
    }

    public static void main(String[] arguments) throws IOException {
        var job = JSON.readTree(arguments[0]);
        var scorer = new Scorer(job);
        var builder = new StreamsBuilder();
        builder.stream(job.get("input").asText(), Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .processValues(() -> new ContextualFixedKeyProcessor<byte[], byte[], byte[]>() {
                    @Override
                    public void process(FixedKeyRecord<byte[], byte[]> event) {
                        context().forward(event.withValue(scorer.predict(event.value(), event.timestamp())));
                    }
                })
                .to(job.get("output").asText());

        var settings = new Properties();
        settings.put("bootstrap.servers", job.get("address").asText());
        settings.put("application.id", job.get("group").asText());
        settings.put("state.dir", job.get("group").asText());
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.value.serde", Serdes.ByteArraySerde.class);
        // As in loops.py
        settings.put("commit.interval.ms", 300);
        settings.put("max.poll.records", job.get("batch").asInt());
        settings.put("buffered.records.per.partition", 100_000);
        settings.put("batch.size", 1_000_000);
        settings.put("linger.ms", 100);
        settings.put("retry.backoff.ms", 10);
        new KafkaStreams(builder.build(), settings).start();
    }
}
