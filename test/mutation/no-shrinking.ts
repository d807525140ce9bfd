import * as fc from "fast-check";

// One failure is enough to catch a mutant.
fc.configureGlobal({ endOnFailure: true });
