// The invariants. They rest on what crossed the core's ports, and share no logic with it.
import { getEventListeners } from "node:events";
import { isForeignId, tokensIn, tokensOfParts, tokensOfPrompt } from "./tokens.ts";
import { briefingOf, firstMessage, tokensOfView } from "./view.ts";

/** One of these before any output must never reach the host. */
const TRANSIENT_FAULTS = ["connection-lost", "service-failed", "engine-stopped", "key-rejected"];

const isTerminal = ({ type }) => type === "end" || type === "failed";
const isSideCall = (step) => ["aside", "summary"].includes(step.request.purpose);
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const tokensOfEvent = (event) => tokensIn(event.delta ?? event.input?.token ?? "");

export class Oracle {
  violations = [];
  #world;
  /** By token: the run that said it, and the step that first handed it (or an announced id) to a host. */
  #speakers = new Map();
  #firstHanded = new Map();
  #callTokens = new Map();
  /** By token: the step whose reply a host took into a history. */
  #kept = new Map();
  /** The turns that ended in an answer: `{ agent, checkpoint, tokens }`. */
  #turnEnds = [];
  /** By request: the errors that it has failed with. */
  #failures = new Map();

  constructor(world) {
    this.#world = world;
  }

  /** Collects rather than throws, since the core would catch the error. */
  expect(holds, violation) {
    if (holds) return;
    this.violations.push(violation);
    this.#world.note(`!!! ${violation}`);
  }

  kept(tokens, step) {
    for (const token of tokens) this.#kept.set(token, step);
  }

  said(run, token) {
    this.#speakers.set(token, run);
  }

  turnEnded(step, messages) {
    const { agent, request } = step.runs.at(-1);
    const tokens = asked({ request: { messages } });
    this.#turnEnds.push({
      agent,
      checkpoint: request.agent.checkpointAfter,
      tokens,
    });
  }

  /** An agent that is in a step is deleted when the step ends. */
  forgotten(sessionId) {
    for (const agent of this.#world.cursor.agents.values()) agent.isForgotten ||= agent.session === sessionId;
  }

  runStarted({ agent, step, request, process, isProbe }) {
    const { store } = this.#world;
    this.#world.note(`${agent.id} is sent`, ...tokensOfPrompt(request.prompt));
    if (isProbe) return this.expect(step.runs.at(-1)?.error, "a throw-away agent was tried though nothing had failed");
    if (!isSideCall(step) && !step.runs.some((run) => run.error)) this.#expectNoResend(step, request.prompt);
    step.prompts = [...(step.prompts ?? []), tokensOfPrompt(request.prompt)];
    this.expect(!agent.run, `${agent.id} has two runs at once`);
    this.expect(!step.controller.signal.aborted, "an aborted step started a run");
    if (isSideCall(step)) return this.expect(!request.agent && request.tools.length === 0, "a side call has an agent");
    this.expect(store.holder(store.entries.get(agent.id)) === process, `${agent.id} runs without a claim`);
    this.expect(!agent.hasState || agent.session === step.request.sessionId, `${agent.id} changed sessions`);
    const isSide = step.request.purpose === "side-request";
    this.expect((agent.isSide ?? isSide) === isSide, `${agent.id} serves both a conversation and its side request`);
    agent.isSide = isSide;
    this.expect(same(request.tools.slice(0, -1), step.request.tools), "a run started with other tools than the host's");
    const rule = firstMessage(request.rule ?? request).text;
    const isNew = !request.agent.hasHistory || request.agent.from;
    agent.rule = isNew ? rule : agent.rule;
    this.expect(agent.rule === rule || this.#world.store.wasFull, `the rule of ${agent.id} has changed`);
  }

  claimEnded(agent) {
    this.expect(!agent.run, `${agent.id} was given up while its run was alive`);
  }

  answered({ step }, previous, call, result) {
    const { messages, sessionId, purpose } = step.request;
    const own = messages.find(({ callId }) => call && this.#callTokens.get(callId) === call);
    // What the user's side added after the results may ride in the last one.
    const isRider = (part) => part.transient || part.data?.startsWith("<i");
    const output = result.content.filter((part) => !isRider(part));
    this.expect(same(own?.content, output), `${call} got ${tokensOfParts(result.content).join()}`);
    this.expect(Boolean(own?.isError) === result.isError, `the result of ${call} lost its error flag`);
    this.expect(previous.request.sessionId === sessionId, `${call} was answered by another session`);
    this.expect(previous.request.purpose === purpose, `${call} was answered by a side request`);
  }

  /** The model is about to write, so its view must be this conversation, all of it, and nothing else. */
  generating(run) {
    const { agent, step, request, view } = run;
    if (run.isProbe) return;
    const read = tokensOfView(view);
    this.#expectCovered(step, [...read, ...run.steers.flatMap(tokensIn)]);
    this.expect(request.model.id === step.request.model.id, "the wrong model is generating");
    const [known, present] = [briefingOf(view), briefingOf([firstMessage(isSideCall(step) ? request : step.request)])];
    this.expect(run.isFaded || same(known, present), `the model heeds ${known.join()} and not ${present.join()}`);
    const foreign = read.filter((token) => !this.#speakers.has(token) && !step.chat.words.has(token));
    this.expect(foreign.length === 0, `${agent.id} has ${foreign.join()} of another conversation`);

    // A history still holds a result that was pruned, and a call of which the host has only the id.
    const { messages } = step.request;
    const implied = messages.flatMap(({ pruned = [], mayStay = [], callId }) => [
      ...pruned,
      ...mayStay,
      this.#callTokens.get(callId),
    ]);
    const allowed = new Set([...step.tokens, ...implied]);
    const takenOut = messages.flatMap((message) => message.takenOut ?? []);
    const undone = read.filter(
      (token) => takenOut.includes(token) || (!allowed.has(token) && this.#wasUndone(token, step)),
    );
    this.expect(undone.length === 0, `${agent.id} holds ${undone.join()}, which the history does not`);

    // Without checkpoints nothing can be read or dropped, and a summary hides what a checkpoint holds.
    if (!this.#world.canRewind || step.process.wasRefused || view.some(({ isSummary }) => isSummary)) return;
    const twice = read.filter((token, index) => token.startsWith("<r") && read.indexOf(token) < index);
    this.expect(twice.length === 0, `${agent.id} has the result ${twice.join()} twice`);
    if (request.prompt.text.startsWith("Your last run")) this.#world.count("went on from a stopped run");
  }

  received(step, event, earlier) {
    this.expect(!earlier.some(isTerminal), "an event came after the terminal one");
    if (isSideCall(step)) this.expect(!/tool|activity/.test(event.type), `a side call yielded ${event.type}`);
    for (const token of tokensOfEvent(event)) this.#handed(step, token, earlier);
    if (event.type === "tool-start") {
      const first = this.#firstHanded.get(event.id);
      if (first) this.#handedAgain(step, first, event.id, earlier);
      else this.#firstHanded.set(event.id, step);
    }
    if (event.type === "tool-call") {
      const known = this.#callTokens.get(event.id) ?? event.input.token;
      this.expect(known === event.input.token && /^[a-z0-9]{1,40}$/i.test(event.id), `${event.id} is not a good id`);
      this.#callTokens.set(event.id, event.input.token);
    }
    if (!isTerminal(event)) return;
    const hasCalls = earlier.some(({ type }) => type === "tool-call");
    if (event.reason === "aborted") return this.expect(step.controller.signal.aborted, "nobody aborted the step");
    this.expect(hasCalls === (event.reason === "tool-calls"), "a step must end as a tool step if it made a call");
    if (event.type === "failed") this.#failed(step, event.error, earlier);
    else this.#succeeded(step, event.reason, earlier);
  }

  closed(step, events) {
    this.expect(events.filter(isTerminal).length === 1, "a step closed without exactly one terminal event");
    this.expect(getEventListeners(step.controller.signal, "abort").length === 0, "a step left a listener behind");
  }

  /** Nothing that `matches` may be running, parked or claimed. */
  expectIdle(matches, when) {
    const { store, cursor } = this.#world;
    for (const { process, agent, step, state, isProbe } of cursor.live) {
      // A side call is no part of the turn, so only its own end stops it.
      const mayGoOn = (isSideCall(step) || isProbe) && !process.closing && (!step.outcome || state === "cancelling");
      this.expect(mayGoOn || !matches(process, agent), `${agent.id} still runs ${when}`);
    }
    for (const [id, entry] of store.entries) {
      const holder = store.holder(entry);
      this.expect(!holder || !matches(holder, cursor.agent(id)), `${id} is still claimed ${when}`);
    }
  }

  expectNoIdleAgents(sessionId, except) {
    const { store, cursor, canRewind } = this.#world;
    for (const [id, entry] of store.entries) {
      const isLeft = cursor.agent(id).session === sessionId && entry.json && !store.holder(entry);
      // After a turn, an agent is still of use if the user can come back to it, or follow up a side request.
      const isOfUse =
        except && (id === except.id || cursor.agent(id).isSide || (canRewind && entry.checkpoints.length > 0));
      this.expect(!isLeft || isOfUse, `${id} is kept though its session has no use for it`);
    }
  }

  /** Nothing that a usable checkpoint covers may be sent again. */
  #expectNoResend(step, prompt) {
    const { store, canRewind } = this.#world;
    if (!canRewind || store.wasFull || step.process.wasRefused || step.chat.mayPayForRewriting) return;
    const history = asked(step).filter((token) => !token.startsWith("<n"));
    const sent = tokensOfPrompt(prompt);
    // Outside a coding tool, a blanked result is recognised only if the call's id is ours.
    const hasForeignBlank = step.request.messages.some(({ pruned, callId }) => pruned && isForeignId(callId));
    for (const { agent, checkpoint, tokens } of this.#turnEnds) {
      const isUsable = store.entries.get(agent.id)?.json && agent.checkpoints.has(checkpoint) && !agent.isForgotten;
      if (
        !isUsable ||
        (hasForeignBlank && !step.chat.traits.isCodingTool) ||
        !same(tokens, history.slice(0, tokens.length))
      )
        continue;
      this.#world.count("covered by a checkpoint");
      const again = sent.filter((token) => tokens.includes(token));
      this.expect(again.length === 0, `${again.join()} was sent again, though ${agent.id} has it in a checkpoint`);
    }
  }

  /** For a token that the step's history lacks. Reminders, a plugin's notes and instructions may come and go. */
  #wasUndone(token, step) {
    // What a coding tool drops before a reply was passing, and another branch's "OK" reads just like this one's.
    const isOk = ({ role, content }) => role === "assistant" && content.some(({ text }) => text?.includes("OK"));
    const isAmbiguous = step.chat.traits.isCodingTool && step.request.messages.some(isOk);
    if (!this.#speakers.has(token)) return !isAmbiguous && !/^<[mnpgd]/.test(token);
    const from = this.#kept.get(token);
    // Some hosts drop an aborted reply by themselves, so with the next message in its place nobody can tell.
    return from !== undefined && !(from.outcome === "aborted" && /^<[uv]/.test(step.tokens[from.tokens.length]));
  }

  #expectCovered(step, read) {
    const missing = [...step.tokens, ...step.reminders].filter((token) => !read.includes(token));
    this.expect(missing.length === 0, `the model lacks ${missing.join()}`);
  }

  #handed(step, token, earlier) {
    const first = this.#firstHanded.get(token);
    if (!first) {
      const run = this.#speakers.get(token);
      this.#firstHanded.set(token, step);
      this.expect(step.runs.includes(run), `${token} went to a step that its run does not serve`);
      return this.expect(run.said[run.handed++] === token, `something was lost before ${token}`);
    }
    this.#handedAgain(step, first, token, earlier);
  }

  #handedAgain(step, first, token, earlier) {
    // A fork without a session id cannot be told from a retry. A conversation that merely opens alike can.
    const isOwn = step.request.sessionId !== undefined || step.tokens.some((other) => other.startsWith("<c"));
    const isRetry = isOwn && first.request.sessionId === step.request.sessionId && same(...[first, step].map(asked));
    const hasDroppedText = step.chat.traits.isCodingTool && step.chat.wasTamperedWith;
    this.expect(
      (isRetry || hasDroppedText) && !earlier.flatMap(tokensOfEvent).includes(token),
      `${token} was handed out twice`,
    );
    // The retry shows that the first delivery never counted: only what the host keeps this time can be undone.
    if (!step.repeats) for (const other of first.output ?? []) this.#kept.delete(other);
    step.repeats = first;
  }

  #failed(step, error, earlier) {
    const run = step.runs.at(-1);
    const isEmptySummary = step.request.purpose === "summary" && run?.state === "finished";
    if (error.code === "closed" ? step.process.closing : isEmptySummary) return;
    const earlierErrors = this.#failures.get(JSON.stringify(step.request)) ?? [];
    this.#failures.set(JSON.stringify(step.request), [...earlierErrors, error]);
    if (!run) this.#world.count("failure from memory");
    const isCursors = run ? error === run.error : earlierErrors.includes(error);
    this.expect(isCursors, `the step failed for no fault of Cursor's: ${error.message}`);
    this.#expectNothingLost(step);
    if (earlier.some(({ type }) => type !== "activity")) return;
    const isOnlyFault = earlierErrors.length === 0 && step.runs.filter((other) => other.error).length === 1;
    this.expect(!run?.foundNoState, "lost state must cost a rebuild, not an error");
    this.expect(!run?.wasRefused || step.probe?.error, "a refused checkpoint must cost a rebuild, not an error");
    this.expect(!(isOnlyFault && TRANSIENT_FAULTS.includes(error.code)), `${error.code} was not retried`);
  }

  #succeeded(step, reason, earlier) {
    step.output = earlier.flatMap(tokensOfEvent);
    if (step.repeats?.output) this.expect(same(step.output, step.repeats.output), "a repeat differs from the original");
    if (reason === "stop") {
      const run = step.runs.at(-1);
      this.expect(run?.state === "finished", "a step stopped though its run had not finished");
      this.#expectNothingLost(step);
      if (step.request.sessionId && !step.request.purpose) this.expectNoIdleAgents(step.request.sessionId, run?.agent);
      // A steer may wait while Cursor generates, but not beyond the end of the turn.
      this.#expectCovered(step, tokensOfView(run?.view ?? []));
    }
    if (!isSideCall(step)) this.#expectLeastWork(step);
  }

  #expectNothingLost(step) {
    for (const { said, handed } of step.runs) this.expect(handed === said.length, `${said[handed]} was lost`);
  }

  #expectLeastWork(step) {
    const { previous, prompts = [], runs, chat } = step;
    const run = previous?.runs.at(-1);
    const hadFault = [run, ...runs].some((each) => each?.error);
    if (!run || hadFault || chat.undisturbed !== step || this.#world.mayBeMistaken(chat)) return;
    // A conversation with no name is filed by its first message, which a plugin's part changes.
    const changesOpening = chat.traits.adds === "part" && !chat.sessionId && !chat.traits.labelled;
    if (changesOpening || chat.mayPayForRewriting) return;
    this.#world.count(`least work after ${previous.outcome}`);
    const added = [...step.tokens, ...step.reminders].filter(
      (token) => ![...previous.tokens, ...previous.reminders, ...previous.output].includes(token),
    );
    if (previous.outcome === "stop") {
      const isLeast =
        prompts.length === 1 &&
        same(prompts[0].filter((token) => !/^<[gd]/.test(token)).toSorted(byName), added.toSorted(byName));
      return this.expect(isLeast, `a follow-up sent ${prompts.join(" and ")} for ${added.join()}`);
    }
    if (chat.sessionId && added.some((token) => token.startsWith("<i"))) return;
    this.expect(runs[0] === run, "a tool loop took more than one run");
    const untaken = run.state === "finished" ? run.steers.flatMap(tokensIn) : [];
    this.expect(same(prompts.flat(), untaken), `a tool loop sent ${prompts.join()} again`);
  }
}

const byName = (a, b) => a.localeCompare(b);
/** A request's history, whatever has been pruned from it. */
const asked = ({ request }) =>
  request.messages.flatMap(({ pruned, content }) => pruned ?? tokensOfParts(content.filter((part) => !part.transient)));
