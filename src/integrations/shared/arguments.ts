// Reads the few options that matter to us out of the arguments that the user gave for a client.

export interface TakenOption {
  /** In the order given. */
  values: string[];
  /** The arguments without that option. */
  rest: string[];
}

/** Finds `--name value` and `--name=value` under any of these names. What follows `--` is the user's text. */
export function takeOption(args: string[], ...names: string[]): TakenOption {
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const taken: TakenOption = { values: [], rest: [] };
  for (let index = 0; index < args.length; index++) {
    const argument = args[index] ?? "";
    const name = index < end ? names.find((each) => argument === each || argument.startsWith(`${each}=`)) : undefined;
    if (name && argument !== name) taken.values.push(argument.slice(name.length + 1));
    else if (name && index + 1 < end) taken.values.push(args[++index] ?? "");
    else taken.rest.push(argument);
  }
  return taken;
}

export function optionValue(args: string[], ...names: string[]): string | undefined {
  return takeOption(args, ...names).values.at(-1);
}
