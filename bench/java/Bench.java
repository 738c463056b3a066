import io.ndops.DataType;
import io.ndops.Graph;
import io.ndops.NDArray;
import io.ndops.Ndops;
import io.ndops.Ops;
import io.ndops.Port;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntConsumer;
import java.util.function.Supplier;

/**
 * Times small calls, and how their throughput grows with callers, with a thread count of 1. Each line of its output is
 * a name and a figure. A workload's figure is nanoseconds per call over all its callers.
 *
 * <p>Without arguments it prints the medians of alternating rounds, and the throughput of two callers over one. With
 * {@code --serve} it prints {@code ready} and the workloads' names once it is warm, and then times one round for each
 * name that it reads, so that another process can alternate it with other programs.
 */
public final class Bench {
  private static final long ROUND_NANOSECONDS = 100_000_000;
  private static final int WARM_ROUNDS = 5;
  private static final int ROUNDS = 15;

  /** {@code prepare} makes one caller's own inputs, and returns what makes a number of calls with them. */
  private record Workload(int callers, int callsPerBatch, Supplier<IntConsumer> prepare) {}

  private final ExecutorService threads = Executors.newFixedThreadPool(2);
  private final Map<String, Workload> workloads = new LinkedHashMap<>();

  private Bench() {
    Ndops.setThreadCount(1);
    Graph graph = network();
    workloads.put("add", new Workload(1, 1000, Bench::add));
    workloads.put("add_two_callers", new Workload(2, 1000, Bench::add));
    workloads.put("typed_add", new Workload(1, 1000, Bench::typedAdd));
    workloads.put("graph", new Workload(1, 10, () -> run(graph)));
    workloads.put("graph_two_callers", new Workload(2, 10, () -> run(graph)));
  }

  public static void main(String[] args) throws IOException, InterruptedException, ExecutionException {
    boolean serves = Arrays.equals(args, new String[] {"--serve"});
    if (!serves && args.length > 0) throw new IllegalArgumentException("usage: Bench [--serve]");
    Bench bench = new Bench();
    try {
      bench.medians(WARM_ROUNDS);
      if (serves) {
        bench.serve();
      } else {
        bench.report();
      }
    } finally {
      bench.threads.shutdownNow();
    }
  }

  private static IntConsumer add() {
    NDArray a = NDArray.rand(4, 4);
    NDArray b = NDArray.rand(4, 4);
    return calls -> {
      for (int k = 0; k < calls; k++) a.add(b).close();
    };
  }

  private static IntConsumer typedAdd() {
    NDArray a = NDArray.rand(4, 4);
    NDArray b = NDArray.rand(4, 4);
    return calls -> {
      for (int k = 0; k < calls; k++) Ops.add(a, b).close();
    };
  }

  /** A 64-128-10 network, which is run on 16 rows. */
  private static Graph network() {
    List<NDArray> w = List.of(NDArray.randn(64, 128), NDArray.randn(128), NDArray.randn(128, 10), NDArray.randn(10));
    return Graph.trace(List.of(Port.of("x", DataType.FLOAT32, -1, 64)), in ->
        List.of(Ops.softmax(Ops.xwPlusB(Ops.reluLayer(in.get(0), w.get(0), w.get(1)), w.get(2), w.get(3)))));
  }

  private static IntConsumer run(Graph graph) {
    NDArray x = NDArray.rand(16, 64);
    return calls -> {
      for (int k = 0; k < calls; k++) graph.run(x).close();
    };
  }

  private void serve() throws IOException, InterruptedException, ExecutionException {
    System.out.println("ready " + String.join(" ", workloads.keySet()));
    BufferedReader names = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String name = names.readLine(); name != null; name = names.readLine()) {
      if (!workloads.containsKey(name)) throw new IllegalArgumentException("there is no workload '" + name + "'");
      print(name, round(workloads.get(name)));
    }
  }

  private void report() throws InterruptedException, ExecutionException {
    Map<String, Double> medians = medians(ROUNDS);
    medians.forEach(Bench::print);
    for (String name : List.of("add", "graph")) {
      print(name + "_scaling", medians.get(name) / medians.get(name + "_two_callers"));
    }
  }

  private Map<String, Double> medians(int rounds) throws InterruptedException, ExecutionException {
    Map<String, List<Double>> times = new LinkedHashMap<>();
    for (int k = 0; k < rounds; k++) {
      for (Map.Entry<String, Workload> entry : workloads.entrySet()) {
        times.computeIfAbsent(entry.getKey(), name -> new ArrayList<>()).add(round(entry.getValue()));
      }
    }
    Map<String, Double> medians = new LinkedHashMap<>();
    times.forEach((name, all) -> medians.put(name, all.stream().sorted().toList().get(rounds / 2)));
    return medians;
  }

  /** The time is from the first caller's start to the last one's end, so callers that take turns gain nothing. */
  private double round(Workload workload) throws InterruptedException, ExecutionException {
    record Share(long start, long end, long calls) {}
    CyclicBarrier together = new CyclicBarrier(workload.callers());
    Callable<Share> caller = () -> {
      IntConsumer batch = workload.prepare().get();
      together.await();
      long start = System.nanoTime();
      long calls = 0;
      while (System.nanoTime() - start < ROUND_NANOSECONDS) {
        batch.accept(workload.callsPerBatch());
        calls += workload.callsPerBatch();
      }
      return new Share(start, System.nanoTime(), calls);
    };
    long start = Long.MAX_VALUE;
    long end = Long.MIN_VALUE;
    long calls = 0;
    for (Future<Share> future : threads.invokeAll(Collections.nCopies(workload.callers(), caller))) {
      Share share = future.get();
      start = Math.min(start, share.start());
      end = Math.max(end, share.end());
      calls += share.calls();
    }
    return (double) (end - start) / calls;
  }

  private static void print(String name, double figure) {
    System.out.printf(Locale.ROOT, "%s %.2f%n", name, figure);
  }
}
