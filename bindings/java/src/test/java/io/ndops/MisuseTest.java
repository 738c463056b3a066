package io.ndops;

import static io.ndops.Checks.liveBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ndops.NdopsException.Code;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Walks the public methods, so a new one is covered without a test of its own. */
class MisuseTest {
  private static final List<Class<?>> CLASSES = List.of(NDArray.class, Graph.class, GradientTape.class, Op.class,
      OpArgsHolder.class, Device.class, Ndops.class, Port.class, ControlFlow.class, Ops.class, DataReader.class,
      DataLoader.class, BatchLayout.class, Slot.class, FitData.class, Layers.class, Trainer.class, TrainOptions.class);

  @TempDir Path folder;

  @Test
  void nullInAnyPlaceIsAnException() {
    int calls = 0;
    for (Class<?> type : CLASSES) {
      for (Method method : methodsOf(type)) {
        for (int k = 0; k < method.getParameterCount(); k++) {
          Class<?> parameter = method.getParameterTypes()[k];
          // An op's optional arrays may be null.
          if (parameter.isPrimitive() || (type == Ops.class && parameter == NDArray.class)) continue;
          Object[] arguments = argumentsFor(method);
          arguments[k] = null;
          Throwable thrown = thrownBy(method, receiverFor(method, type), arguments);
          assertTrue(thrown instanceof NullPointerException || thrown instanceof NdopsException,
              method + ": " + thrown);
          calls++;
        }
      }
    }
    assertTrue(calls > 200);
  }

  @Test
  void everyMethodOfAClosedObjectThrows() {
    for (Class<?> type : CLASSES.stream().filter(Resource.class::isAssignableFrom).toList()) {
      for (Method method : methodsOf(type)) {
        boolean isHarmless = Set.of("close", "isClosed", "toString").contains(method.getName());
        if (Modifier.isStatic(method.getModifiers())) continue;
        Resource receiver = (Resource) example(type);
        if (receiver instanceof NDArray array) array.shape();
        receiver.close();
        Throwable thrown = thrownBy(method, receiver, argumentsFor(method));
        assertEquals(isHarmless ? null : Code.CLOSED, thrown == null ? null : ((NdopsException) thrown).code(),
            method.toString());
      }
    }
  }

  @Test
  void aClosedArrayInAnyPlaceIsRefusedAndLeavesNothingPinned() {
    for (Class<?> type : CLASSES) {
      for (Method method : methodsOf(type)) {
        for (int k = 0; k < method.getParameterCount(); k++) {
          if (method.getParameterTypes()[k] != NDArray.class) continue;
          long before = liveBytes();
          int place = k;
          Scope.run(() -> {
            Object[] arguments = argumentsFor(method);
            ((NDArray) arguments[place]).close();
            Object receiver = receiverFor(method, type);
            Throwable thrown = thrownBy(method, receiver, arguments);
            assertEquals(Code.CLOSED, assertInstanceOf(NdopsException.class, thrown, method.toString()).code());
            if (receiver instanceof Resource resource) resource.close();
          });
          // The Cleaner may be freeing what other tests left.
          assertTrue(liveBytes() <= before, method.toString());
        }
      }
    }
  }

  private static List<Method> methodsOf(Class<?> type) {
    return Arrays.stream(type.getMethods())
        .filter(method -> method.getDeclaringClass() != Object.class)
        .filter(method -> !Arrays.equals(method.getParameterTypes(), new Class<?>[] {Object.class}))
        .toList();
  }

  private static Throwable thrownBy(Method method, Object receiver, Object[] arguments) {
    try {
      method.invoke(receiver, arguments);
      return null;
    } catch (InvocationTargetException e) {
      return e.getCause();
    } catch (IllegalAccessException e) {
      throw new AssertionError(e);
    }
  }

  private Object receiverFor(Method method, Class<?> type) {
    return Modifier.isStatic(method.getModifiers()) ? null : example(type);
  }

  private Object[] argumentsFor(Method method) {
    return Arrays.stream(method.getParameterTypes()).map(this::example).toArray();
  }

  private Object example(Class<?> type) {
    if (type.isPrimitive()) return Array.get(Array.newInstance(type, 1), 0);
    if (type.isArray()) return Array.newInstance(type.getComponentType(), 0);
    if (type.isEnum()) return type.getEnumConstants()[0];
    if (type == NDArray.class) return NDArray.ones(2);
    if (type == Graph.class) return Graph.trace(List.of(Port.of("x", DataType.FLOAT32)), inputs -> inputs);
    if (type == DataReader.class) return DataReader.of(NDArray.ones(2));
    if (type == DataLoader.class) return new DataLoader((DataReader) example(DataReader.class), new LoaderOptions());
    if (type == DataReader.Split.class) return ((DataReader) example(DataReader.class)).split(0.5, 0);
    if (type == FitData.class) return FitData.of((DataReader) example(DataReader.class));
    if (type == Standardization.class) return new Standardization(NDArray.ones(), NDArray.ones());
    if (type == BatchLayout.class) return BatchLayout.DEFAULT;
    if (type == Slot.class) return Slot.DATUM;
    if (type == Layers.class) return new Layers(0);
    if (type == Trainer.class) return new Trainer(TrainingTest.line(), new TrainOptions().loss("mse"));
    if (type == Op.class) return Op.find("add");
    if (type == OpArgsHolder.class) return OpArgsHolder.of();
    if (type == Port.class) return Port.of("x", DataType.BOOL);
    if (type == Device.class) return Device.CPU;
    if (type == Path.class) return folder.resolve("file");
    if (type == Number.class) return 1;
    if (type == List.class) return List.of();
    if (type == Map.class) return Map.of();
    if (type == Class.class) return float[].class;
    if (type == Function.class) return Function.identity();
    if (type.isInterface()) {
      return Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {type}, (proxy, method, given) -> null);
    }
    ByteBuffer bytes = ByteBuffer.allocateDirect(8).order(ByteOrder.nativeOrder());
    for (Buffer buffer :
        List.of(bytes, bytes.asFloatBuffer(), bytes.asDoubleBuffer(), bytes.asIntBuffer(), bytes.asLongBuffer())) {
      if (type.isInstance(buffer)) return buffer;
    }
    try {
      return type.getConstructor().newInstance();
    } catch (ReflectiveOperationException e) {
      throw new AssertionError("there is no example of " + type, e);
    }
  }
}
