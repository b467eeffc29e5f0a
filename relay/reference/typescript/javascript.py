"""Built-in names of JavaScript and the browser, which exist although no package declares them."""


def _split_names(text: str) -> frozenset[str]:
    return frozenset(text.split())


OBJECT_MEMBERS = _split_names(
    "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf"
)
FUNCTION_MEMBERS = _split_names("apply arguments bind call caller length name prototype")

# The members of the standard objects and of events, and the most common ones of DOM elements.
BUILTIN_MEMBERS = (
    OBJECT_MEMBERS
    | FUNCTION_MEMBERS
    | _split_names("""
    anchor at big blink bold charAt charCodeAt codePointAt concat endsWith fixed fontcolor fontsize
    includes indexOf isWellFormed italics lastIndexOf link localeCompare match matchAll normalize
    padEnd padStart repeat replace replaceAll search slice small split startsWith strike sub substr
    substring sup toLocaleLowerCase toLocaleUpperCase toLowerCase toUpperCase toWellFormed trim
    trimEnd trimLeft trimRight trimStart toExponential toFixed toPrecision description
    copyWithin entries every fill filter find findIndex findLast findLastIndex flat flatMap forEach
    join keys map pop push reduce reduceRight reverse shift some sort splice toReversed toSorted
    toSpliced unshift values with BYTES_PER_ELEMENT buffer byteLength byteOffset subarray
    then catch finally add clear delete get has set size difference intersection isDisjointFrom
    isSubsetOf isSupersetOf symmetricDifference union next return throw drop take toArray
    from of cause message stack captureStackTrace isError
    addEventListener dispatchEvent removeEventListener bubbles cancelBubble cancelable composed
    composedPath currentTarget defaultPrevented detail eventPhase initEvent isTrusted preventDefault
    returnValue srcElement stopImmediatePropagation stopPropagation target timeStamp type
    NONE CAPTURING_PHASE AT_TARGET BUBBLING_PHASE
    dotAll exec flags global hasIndices ignoreCase lastIndex multiline source sticky test unicode
    unicodeSets after append appendChild before blur children classList className click cloneNode
    closest contains createElement dataset firstChild focus getAttribute getBoundingClientRect
    getContext getElementById innerHTML insertBefore lastChild parentElement parentNode prepend
    querySelector querySelectorAll remove removeAttribute removeChild setAttribute style textContent
    """)
)

BUILTIN_GLOBALS = _split_names("""
    Array ArrayBuffer Atomics BigInt BigInt64Array BigUint64Array Boolean DataView Date Error
    Float16Array Float32Array Float64Array Function Infinity Int8Array Int16Array Int32Array Intl
    Iterator JSON Map Math NaN Number Object Promise Proxy RangeError Reflect RegExp Set
    SharedArrayBuffer String Symbol SyntaxError TypeError Uint8Array Uint8ClampedArray Uint16Array
    Uint32Array WeakMap WeakRef WeakSet WebAssembly decodeURI decodeURIComponent encodeURI
    encodeURIComponent globalThis isFinite isNaN parseFloat parseInt
    AbortController AbortSignal Audio AudioContext Blob BroadcastChannel CSS
    CanvasRenderingContext2D CustomEvent DOMMatrix DOMParser DOMPoint DOMRect Document Element Event
    EventSource EventTarget File FileReader FormData Gamepad HTMLCanvasElement HTMLElement
    HTMLImageElement HTMLVideoElement Headers Image ImageBitmap ImageData IntersectionObserver
    KeyboardEvent MediaRecorder MediaStream MessageChannel MouseEvent MutationObserver Navigator
    Node OffscreenCanvas PointerEvent RTCPeerConnection ReadableStream Request ResizeObserver
    Response TextDecoder TextEncoder URL URLSearchParams WebGL2RenderingContext
    WebGLRenderingContext WebSocket Window Worker WritableStream XMLHttpRequest XRFrame
    XRInputSource XRRigidTransform XRSession alert atob btoa cancelAnimationFrame clearInterval
    clearTimeout console createImageBitmap crypto customElements document fetch indexedDB
    localStorage location navigator performance queueMicrotask requestAnimationFrame sessionStorage
    setInterval setTimeout structuredClone window
""")
