// SPDX-License-Identifier: GPL-2.0
// For each line of input, do fixed work and print how many nanoseconds it took.

public class Work {
    static long sink;

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static long descend(int depth) {
        return depth == 0 ? fibonacci(18) : descend(depth - 1) + 1;
    }

    public static void main(String[] arguments) throws java.io.IOException {
        while (System.in.read() >= 0) {
            long start = System.nanoTime();
            for (int i = 0; i < 800; i++)
                sink += descend(40);
            System.out.println(System.nanoTime() - start);
        }
    }
}
