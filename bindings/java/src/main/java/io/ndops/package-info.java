/**
 * N-dimensional arrays, ops with libnd4j's names, gradients and graphs, computed in native code.
 *
 * <p>Start with {@link io.ndops.NDArray} and {@link io.ndops.Scope}. {@code Ops} has a method for each op. What ndops
 * refuses is an {@link io.ndops.NdopsException}, and a null where none is allowed a {@link NullPointerException}.
 */
package io.ndops;
