// The table's columns for signals and for detections. `text` gives a cell and `tip` its tooltip. The text filter reads
// those that are `searched`, and a narrow screen leaves out those that are `minor`.
import { count, fixed, large, percent, startText, utc } from "./format.js";
import { KINDS } from "./kinds.js";
import { frequencyText, lengthText, summaryOf } from "./signals.js";

const time = (title, key) => ({
  title,
  text: (result) => startText(result, result[key]),
  tip: ({ time_ns: timeNs, [key]: timeS, epoch }) =>
    `${timeNs === undefined ? `${timeS} s` : `${utc(timeNs)}Z`}, epoch ${epoch}`,
});
const SEARCH = {
  title: "Search",
  hasGlyph: true,
  searched: true,
  text: ({ search }) => search,
  tip: ({ stream }) => `in the stream ${stream}`,
};
const FEW_CELLS = 12;

/** Whether decibels would not tell how far it stands out. `snr_words` has the same rule for the terminal. */
function isInSigma({ snr_db: snrDb, sigma }) {
  const cells = (sigma / (10 ** (snrDb / 10) - 1)) ** 2;
  return cells > FEW_CELLS || cells < 1 / FEW_CELLS;
}

/** The number in its S/N column. */
export const snrShown = (result) => (isInSigma(result) ? result.sigma : result.snr_db);

const SNR = {
  title: "S/N",
  text: (result) => (isInSigma(result) ? `${large(result.sigma, 1e4)} σ` : `${fixed(result.snr_db, 1)} dB`),
};

function ownText(found, rateHz) {
  return (found.veto ? `vetoed: ${found.veto} · ` : "") + KINDS[found.kind].signalText(found, rateHz);
}

export const COLUMNS = {
  signals: [
    time("Start", "start_s"),
    { ...SEARCH, minor: true },
    { title: "What", searched: true, text: (signal) => signal.class },
    { title: "Length", minor: true, text: lengthText },
    { title: "Frequency", searched: true, text: frequencyText },
    { title: "Details", searched: true, minor: true, text: summaryOf, tip: summaryOf },
    SNR,
    { title: "Detections", minor: true, text: ({ detections }) => count(detections) },
  ],
  detections: [
    time("Time", "time_s"),
    SEARCH,
    { title: "Trial", searched: true, text: (found, rateHz) => KINDS[found.kind].trialText(found, rateHz) },
    {
      title: "Signal",
      searched: true,
      minor: true,
      text: ownText,
      tip: (found, rateHz) => ownText(found, rateHz) + KINDS[found.kind].detailText(found),
    },
    SNR,
    { title: "Sigma", minor: true, text: ({ sigma }) => large(sigma, 1e4) },
    { title: "log₁₀ p", minor: true, text: ({ log10_p: log10P }) => large(log10P, 1e6) },
    { title: "Valid", minor: true, text: (found) => percent(found.valid_fraction) },
    { title: "Index", minor: true, text: ({ index }) => count(index) },
  ],
};
