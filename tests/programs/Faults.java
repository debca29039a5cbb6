// The JVM finds null references, stack overflows and safepoints by SIGSEGV.
public class Faults {
    static int depth(int n) {
        return depth(n + 1) + 1;
    }

    public static void main(String[] arguments) {
        int nulls = 0, overflows = 0;
        for (int i = 0; i < 2000000; i++) {
            try {
                String text = i % 1000 == 0 ? null : "text" + i;
                text.length();
            } catch (NullPointerException e) {
                nulls++;
            }
        }
        try {
            depth(0);
        } catch (StackOverflowError e) {
            overflows++;
        }
        System.gc();
        System.out.println("caught " + nulls + " null references and " + overflows + " stack overflow");
    }
}
