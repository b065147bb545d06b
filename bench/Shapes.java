import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.*;
import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.io.compress.Compression;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.snapshot.RestoreSnapshotHelper;
import org.apache.hadoop.hbase.util.*;

/** Tables of other shapes than the usual one, and the Java way to make documents of their rows. */
class Shapes extends Baselines {
  static final Random random = new Random(2);
  static final String[] words = words(random);
  static final ObjectMapper TREES = new ObjectMapper();

  /** Makes a table, and a snapshot of the same name. Each pass over its rows ends in a flush. */
  static long load(String name, String shape, int rows, String encoding, String codec) throws Exception {
    int regions = shape.equals("regions") ? Math.max(rows / 400, 1) : 4;
    int passes = switch (shape) { case "files" -> 50; case "versions" -> 10; default -> 1; };
    byte[][] splits = new byte[regions - 1][];
    Arrays.setAll(splits, i -> key(shape, (i + 1) * (rows / regions) / (shape.equals("skewed") ? 20 : 1), rows));
    TableName table = TableName.valueOf(name);
    boolean again = Boolean.getBoolean("again"); // the same rows once more, and through the WAL
    try (Connection hbase = ConnectionFactory.createConnection(conf); Admin admin = hbase.getAdmin()) {
      TableDescriptor descriptor = TableDescriptorBuilder.newBuilder(table).setCompactionEnabled(false).setSplitEnabled(false)
          .setValue("hbase.hstore.blockingStoreFiles", "1000")
          .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(FAMILY).setMaxVersions(passes).setScope(Integer.getInteger("scope", 0))
              .setDataBlockEncoding(DataBlockEncoding.valueOf(encoding)).setCompressionType(Compression.Algorithm.valueOf(codec)).build()).build();
      if (!again) admin.createTable(descriptor, regions > 1 ? splits : null);
      for (int pass = 0; pass < passes; pass++) {
        try (BufferedMutator writer = hbase.getBufferedMutator(table)) {
          for (int i = 0; i < rows; i++) {
            byte[] key = key(shape, i, rows);
            if (shape.equals("files") && i % passes != pass) continue;
            boolean deletes = shape.equals("versions") && pass < passes - 1 && random.nextInt(4) == 0;
            writer.mutate((deletes ? deletion(key, pass + 1) : row(shape, new Put(key, pass + 1))).setDurability(again ? Durability.USE_DEFAULT : Durability.SKIP_WAL));
          }
        }
        admin.flush(table);
      }
      if (!again) admin.snapshot(name, table);
    }
    return rows;
  }

  static byte[] key(String shape, int i, int rows) {
    return shape.equals("binary") ? Bytes.add(Bytes.toBytes((int) ((1L << 32) * i / rows)), Bytes.toBytes(i * 0x9E3779B97F4A7C15L)) : key(i);
  }

  static Mutation deletion(byte[] key, long time) {
    Delete delete = new Delete(key, time);
    return switch (random.nextInt(3)) {
      case 0 -> delete;
      case 1 -> delete.addColumns(FAMILY, Bytes.toBytes("title"), time);
      default -> delete.addColumn(FAMILY, Bytes.toBytes("summary"), time - 1);
    };
  }

  static Put row(String shape, Put put) {
    switch (shape) {
      case "small" -> add(put, "title", text(random, words, 2));
      case "wide" -> {
        for (int i = 0; i < 10_000; i++) add(put, "c" + i, text(random, words, 1));
      }
      case "large" -> add(put, "summary", text(random, words, 150_000));
      case "chinese" -> add(add(put, "title", chinese(12)), "summary", chinese(110));
      case "binary" -> {
        for (String column : List.of("likes", "shares", "size", "views")) add(put, column, Bytes.toBytes(random.nextLong() >>> random.nextInt(64)));
      }
      case "json" -> add(put, "doc", Bytes.toBytes(TREES.createObjectNode()
          .putPOJO("user", Map.of("name", words[random.nextInt(words.length)], "city", words[random.nextInt(300)]))
          .putPOJO("tags", Bytes.toString(text(random, words, 4)).split(" ")).put("views", random.nextInt(1_000_000))
          .put("summary", Bytes.toString(text(random, words, 30))).toString()));
      default -> usualColumns(put, random, words, 100_000);
    }
    return put;
  }

  static Put add(Put put, String qualifier, byte[] value) {
    return put.addColumn(FAMILY, Bytes.toBytes(qualifier), value);
  }

  static byte[] chinese(int characters) {
    StringBuilder text = new StringBuilder();
    for (int i = 1; i <= characters; i++) text.append(i % 12 == 0 ? '。' : (char) (0x4E00 + Math.pow(5000, random.nextDouble())));
    return Bytes.toBytes(text.toString());
  }

  /** Reads a snapshot as TableSnapshotInputFormat does, which restores it once for all regions. */
  static long snapshotRows(String name, String shape) throws Exception {
    Path root = CommonFSUtils.getRootDir(conf), restored = new Path(root.getParent(), "restore/" + UUID.randomUUID());
    var files = root.getFileSystem(conf);
    var snapshot = RestoreSnapshotHelper.copySnapshotForScanner(conf, files, root, restored, name);
    List<Callable<Long>> tasks = new ArrayList<>();
    for (RegionInfo region : snapshot.getRegionsToAdd()) {
      tasks.add(() -> drain(new ClientSideRegionScanner(conf, files, restored, snapshot.getTableDescriptor(), region, new Scan().setCacheBlocks(false), null), writer(shape)));
    }
    return sum(tasks);
  }

  static Writer writer(String shape) {
    return switch (shape) {
      case "binary" -> Shapes::writeNumbers;
      case "json" -> Shapes::writePaths;
      default -> Baselines::writeDocument;
    };
  }

  static void writeNumbers(JsonGenerator out, byte[] row, List<Cell> cells) throws IOException {
    out.writeStartObject();
    out.writeStringField("id", Bytes.toStringBinary(row));
    for (Cell cell : cells) out.writeNumberField(qualifier(cell), Bytes.toLong(cell.getValueArray(), cell.getValueOffset()));
    out.writeEndObject();
    out.writeRaw('\n');
  }

  static void writePaths(JsonGenerator out, byte[] row, List<Cell> cells) throws IOException {
    Cell cell = cells.get(0);
    JsonNode doc = TREES.readTree(cell.getValueArray(), cell.getValueOffset(), cell.getValueLength());
    String city = doc.path("user").path("city").asText();
    long views = doc.path("views").asLong();
    if (views < 0) return;
    out.writeStartObject();
    out.writeStringField("id", Bytes.toString(row));
    out.writeStringField("user_city", city);
    out.writeNumberField("views", views);
    out.writeArrayFieldStart("tags");
    for (JsonNode tag : doc.path("tags")) out.writeString(tag.asText());
    out.writeEndArray();
    out.writeStringField("label", city + "/" + doc.path("user").path("name").asText());
    out.writeEndObject();
    out.writeRaw('\n');
  }
}
