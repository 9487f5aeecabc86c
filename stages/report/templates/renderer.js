// Draws blocks of points with WebGL 2, shades them by depth, and says which point is under a pixel.
// A point is the POINT of scene_view.py. Its label is looked up by its piece, so new labels are one small texture.
const POINT_BYTES = 24, NONE = 255, LABEL_ROW = 2048;
const MODE = { color: 0, height: 1, intensity: 2, own: 3, prediction: 4, confidence: 5, uncertainty: 6, errors: 7, marker: 8 };
const RAMP = [[40, 60, 140], [70, 170, 190], [245, 220, 90], [220, 40, 30]];
const RIGHT = [190, 200, 210], WRONG = [225, 30, 30], UNSCORED = [90, 90, 90];

const glslColor = (rgb) => `vec3(${rgb.join(",")}) / 255.0`;
const POINT_VERTEX = `#version 300 es
layout(location = 0) in vec3 place;
layout(location = 1) in vec4 channels;
layout(location = 2) in uvec2 numbers;
uniform mat3 turn;
uniform vec3 eye;
uniform vec2 lens, depths, heights;
uniform float flatDepth, size, largest, cut;
uniform int mode, natural, block;
uniform sampler2D labels, palette;
flat out vec4 color, id;

vec3 ramp(float share) {
  const vec3 stops[4] = vec3[](${RAMP.map(glslColor)});
  float at = 3.0 * clamp(share, 0.0, 0.999);
  return mix(stops[int(at)], stops[int(at) + 1], fract(at));
}

void main() {
  vec4 said = texelFetch(labels, ivec2(numbers.x % ${LABEL_ROW}u, numbers.x / ${LABEL_ROW}u), 0);
  int label = int(255.0 * said.r + 0.5), own = int(numbers.y);
  vec4 predicted = texelFetch(palette, ivec2(mode == ${MODE.marker} ? own : label, 0), 0);
  vec4 given = texelFetch(palette, ivec2(own, 1), 0);
  float height = (place.z - heights.x) / (heights.y - heights.x);
  vec3 plain = natural == ${MODE.color} ? channels.rgb : vec3(0.25 + 0.65 * (natural == ${MODE.intensity} ? channels.a : clamp(height, 0.0, 1.0)));
  vec3 shade;
  if (mode == ${MODE.color}) shade = channels.rgb;
  else if (mode == ${MODE.height}) shade = ramp(height);
  else if (mode == ${MODE.intensity}) shade = channels.aaa;
  else if (mode == ${MODE.own}) shade = given.rgb;
  else if (mode == ${MODE.confidence}) shade = ramp(1.0 - said.g);
  else if (mode == ${MODE.uncertainty}) shade = ramp(said.b);
  else if (mode == ${MODE.errors}) shade = own == ${NONE} ? ${glslColor(UNSCORED)} : own == label ? ${glslColor(RIGHT)} : ${glslColor(WRONG)};
  else if (mode == ${MODE.marker}) shade = predicted.rgb;
  // The scan shows through its labels, or nobody could see where they are wrong.
  else shade = label == ${NONE} ? plain : predicted.rgb * (0.62 + 0.55 * dot(plain, vec3(1.0 / 3.0)));
  color = vec4(shade, 1.0);
  id = vec4(gl_VertexID & 255, gl_VertexID >> 8, block & 255, block >> 8) / 255.0;

  vec3 seen = (place - eye) * turn;
  float divisor = flatDepth > 0.0 ? flatDepth : seen.z;
  // A marker stands a little in front of its surface.
  float depth = seen.z - (mode == ${MODE.marker} ? 0.03 * divisor : 0.0);
  gl_Position = vec4(seen.xy * lens, (2.0 * (depth - depths.x) / (depths.y - depths.x) - 1.0) * divisor, divisor);
  gl_PointSize = mode == ${MODE.marker} ? largest : clamp(size / divisor, 1.5, largest);
  if (place.z > cut || (mode == ${MODE.own} ? given.a : predicted.a) == 0.0 || divisor <= 0.0) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
}`;
const POINT_FRAGMENT = `#version 300 es
precision highp float;
precision highp int;
uniform int mode;
flat in vec4 color, id;
layout(location = 0) out vec4 outColor;
layout(location = 1) out vec4 outId;
void main() {
  float radius = 2.0 * length(gl_PointCoord - 0.5);
  if (radius > (mode == ${MODE.marker} ? 1.0 : 1.1)) discard;
  outColor = mode == ${MODE.marker} && radius > 0.62 ? vec4(1.0) : color;
  outId = id;
}`;
const SCREEN_VERTEX = `#version 300 es
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0); }`;
// Eye-dome lighting: a pixel is darker the further it lies behind those around it.
const SCREEN_FRAGMENT = `#version 300 es
precision highp float;
uniform highp sampler2D colors, depth;
uniform vec2 depths;
uniform float flatDepth, pixel, reach;
out vec4 outColor;
float depthAt(ivec2 at) { return texelFetch(depth, clamp(at, ivec2(0), textureSize(depth, 0) - 1), 0).r; }
void main() {
  ivec2 at = ivec2(gl_FragCoord.xy);
  float own = depthAt(at), behind = 0.0;
  float width = reach * pixel * (flatDepth > 0.0 ? flatDepth : mix(depths.x, depths.y, own));
  for (int side = 0; side < 4; side++) {
    ivec2 step = int(reach) * (side < 2 ? ivec2(2 * side - 1, 0) : ivec2(0, 2 * side - 5));
    behind += log(1.0 + max(own - depthAt(at + step), 0.0) * (depths.y - depths.x) / width);
  }
  outColor = own == 1.0 ? vec4(0.086, 0.1, 0.125, 1.0) : vec4(texelFetch(colors, at, 0).rgb * (0.3 + 0.78 * exp(-0.2 * behind)), 1.0);
}`;

class Renderer {
  constructor(canvas) {
    const gl = (this.gl = canvas.getContext("webgl2", { antialias: false, depth: false, alpha: false, preserveDrawingBuffer: true }));
    if (!gl) throw new Error("This browser has no WebGL 2, which the 3D view needs.");
    this.points = this.program(POINT_VERTEX, POINT_FRAGMENT);
    this.screen = this.program(SCREEN_VERTEX, SCREEN_FRAGMENT);
    this.frame = gl.createFramebuffer();
    // Each texture keeps to the unit of its place here.
    this.textures = ["labels", "palette", "colors", "ids", "depth"].map((name, unit) => {
      const texture = gl.createTexture();
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
      return texture;
    });
  }

  program(...sources) {
    const gl = this.gl, program = gl.createProgram(), places = {};
    [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((kind, n) => {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, sources[n]);
      gl.compileShader(shader);
      if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(gl.getShaderInfoLog(shader));
      gl.attachShader(program, shader);
    });
    gl.linkProgram(program);
    for (let n = 0; n < gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS); n++) {
      const { name, type } = gl.getActiveUniform(program, n);
      places[name] = [gl.getUniformLocation(program, name), type];
    }
    return (values) => {
      gl.useProgram(program);
      for (const [name, value] of Object.entries(values)) {
        if (!places[name]) continue;
        const [place, type] = places[name];
        if (type === gl.FLOAT_MAT3) gl.uniformMatrix3fv(place, false, value);
        else if (Array.isArray(value)) gl[`uniform${value.length}fv`](place, value);
        else gl[type === gl.FLOAT ? "uniform1f" : "uniform1i"](place, value);
      }
    };
  }

  fill(unit, width, height, bytes) {
    const gl = this.gl, format = unit === 4 ? [gl.DEPTH_COMPONENT24, gl.DEPTH_COMPONENT, gl.UNSIGNED_INT] : [gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE];
    gl.activeTexture(gl.TEXTURE0 + unit);
    gl.texImage2D(gl.TEXTURE_2D, 0, format[0], width, height, 0, format[1], format[2], bytes);
  }

  setLabels(bytes) {
    const rows = Math.floor(bytes.length / 4 / LABEL_ROW) + 1, padded = new Uint8Array(4 * LABEL_ROW * rows).fill(NONE);
    padded.set(bytes);
    this.fill(0, LABEL_ROW, rows, padded);
  }

  // Two rows of 256 colours: the predicted classes', and the file's own. A hidden class is clear.
  setPalette(bytes) {
    this.fill(1, 256, 2, bytes);
  }

  upload(bytes) {
    const gl = this.gl, array = gl.createVertexArray(), buffer = gl.createBuffer();
    gl.bindVertexArray(array);
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    gl.bufferData(gl.ARRAY_BUFFER, bytes, gl.STATIC_DRAW);
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, POINT_BYTES, 0);
    gl.vertexAttribPointer(1, 4, gl.UNSIGNED_BYTE, true, POINT_BYTES, 12);
    gl.vertexAttribIPointer(2, 2, gl.UNSIGNED_INT, POINT_BYTES, 16);
    [0, 1, 2].forEach((attribute) => gl.enableVertexAttribArray(attribute));
    const free = () => (gl.deleteBuffer(buffer), gl.deleteVertexArray(array));
    return { array, free, count: bytes.byteLength / POINT_BYTES, floats: new Float32Array(bytes), words: new Uint32Array(bytes) };
  }

  // Each of `batches` has a block, how many of its points to draw, and its own uniforms.
  draw(batches, uniforms) {
    const gl = this.gl, { width, height } = gl.canvas, outputs = [gl.COLOR_ATTACHMENT0, gl.COLOR_ATTACHMENT1];
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.frame);
    if (this.size !== `${width} ${height}`) {
      this.size = `${width} ${height}`;
      [...outputs, gl.DEPTH_ATTACHMENT].forEach((output, n) => {
        this.fill(2 + n, width, height, null);
        gl.framebufferTexture2D(gl.FRAMEBUFFER, output, gl.TEXTURE_2D, this.textures[2 + n], 0);
      });
    }
    gl.drawBuffers(outputs);
    gl.viewport(0, 0, width, height);
    gl.enable(gl.DEPTH_TEST);
    gl.clearColor(0, 0, 0, 0);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    this.points({ ...uniforms, labels: 0, palette: 1 });
    batches.forEach(({ block, count, own }, n) => {
      if (own.mode === MODE.marker) gl.drawBuffers([outputs[0], gl.NONE]); // A click goes through to the point.
      this.points({ ...own, block: n + 1 });
      gl.bindVertexArray(block.array);
      gl.drawArrays(gl.POINTS, 0, count);
    });
    this.drawn = batches;
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.bindVertexArray(null);
    gl.disable(gl.DEPTH_TEST);
    this.screen({ ...uniforms, colors: 2, depth: 4 });
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  // The points drawn within `radius` pixels of one, nearest first.
  pick(x, y, radius) {
    const gl = this.gl, side = 2 * radius + 1, ids = new Uint16Array(2 * side * side), found = [];
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.frame);
    gl.readBuffer(gl.COLOR_ATTACHMENT1);
    gl.readPixels(x - radius, gl.canvas.height - 1 - y - radius, side, side, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(ids.buffer));
    for (let n = 0; n < side * side; n++) {
      const block = this.drawn?.[ids[2 * n + 1] - 1]?.block, at = ids[2 * n];
      const away = block && Math.hypot((n % side) - radius, Math.floor(n / side) - radius);
      if (block && away <= radius) found.push({ block, at, away });
    }
    return found.sort((a, b) => a.away - b.away);
  }
}
